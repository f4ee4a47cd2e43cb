"""Sharing a command's work between the processes that torchrun starts. With one process, these do nothing."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import TypeVar

import torch
from torch import distributed

from monai_mammo.errors import InputError

T = TypeVar("T")
PATIENCE = timedelta(hours=24)  # one process may need hours longer than another to encode its images


def own_device() -> torch.device:
    """This process's GPU, or the CPU."""
    return torch.device(f"cuda:{os.environ.get('LOCAL_RANK', 0)}" if torch.cuda.is_available() else "cpu")


@contextmanager
def process_group() -> Iterator[None]:
    """Join the other processes, if torchrun started this one."""
    if "LOCAL_RANK" not in os.environ or distributed.is_initialized():
        yield
        return
    if torch.cuda.is_available():
        torch.cuda.set_device(own_device())
    distributed.init_process_group("nccl" if torch.cuda.is_available() else "gloo", timeout=PATIENCE)
    try:
        yield
    finally:
        distributed.destroy_process_group()


def wait_for_all() -> None:
    """Return only when every process has come this far."""
    if distributed.is_initialized():
        distributed.barrier()


def gathered(own: list[T]) -> list[T]:
    """The lists of all processes, joined."""
    if not distributed.is_initialized():
        return own
    parts: list[list[T]] = [[] for _ in range(distributed.get_world_size())]
    distributed.all_gather_object(parts, own)
    return [each for part in parts for each in part]


def on_first_process(work: Callable[[], T]) -> T:
    """Do something once. The other processes wait, and get its result or its error."""
    if not distributed.is_initialized():
        return work()
    try:
        own: list[T | InputError] = [work()] if distributed.get_rank() == 0 else []
    except InputError as error:
        own = [error]
    if isinstance(outcome := gathered(own)[0], InputError):
        raise outcome
    return outcome
