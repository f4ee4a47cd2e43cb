"""Sharing the work between the processes that torchrun starts. Only then is torch imported."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import TypeVar

T = TypeVar("T")
LONGEST_WAIT = timedelta(days=7)  # one machine may have nothing left to do while another has hours of work


@dataclass(frozen=True)
class Ranks:
    """This process's number, and how many processes there are."""

    rank: int = 0
    count: int = 1

    def gather(self, value: T) -> list[T]:
        """The value of every process, in order of rank. It waits for all of them."""
        values = [value] * self.count
        if self.count > 1:
            import torch.distributed

            torch.distributed.all_gather_object(values, value)
        return values


@contextmanager
def joined_ranks() -> Iterator[Ranks]:
    """Join the other processes, if there are any."""
    if int(os.environ.get("WORLD_SIZE", 1)) < 2 or "MASTER_ADDR" not in os.environ:
        yield Ranks()
        return
    import torch.distributed

    torch.distributed.init_process_group("gloo", timeout=LONGEST_WAIT)
    try:
        yield Ranks(torch.distributed.get_rank(), torch.distributed.get_world_size())
    finally:
        torch.distributed.destroy_process_group()
