"""Running jobs on all cores, so that a file which crashes its decoder costs only that file."""

import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from typing import TypeVar

import cv2

Job = TypeVar("Job")
Result = TypeVar("Result")
# On other systems a new process runs the main script again, which only our own command can allow.
FORKS = sys.platform == "linux"


def available_cores() -> int:
    """The cores that this process may use, shared evenly with the others that torchrun started on this machine."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, cores // int(os.environ.get("LOCAL_WORLD_SIZE", 1)))


def run_jobs(work: Callable[[Job], Result], jobs: Sequence[Job], workers: int) -> Iterator[tuple[Job, Result | None]]:
    """Each job with its result, in the order in which they finish. The result is None if the job killed its process."""
    waiting = deque(jobs)
    while waiting:
        interrupted: list[Job] = []
        yield from _until_crash(work, waiting, min(workers, len(waiting)), interrupted)
        # A crash ends every job in the pool. Only running each of them alone shows which one caused it.
        for job in interrupted:
            results = [result for _, result in _until_crash(work, deque([job]), 1, [])]
            yield job, results[0] if results else None


def _until_crash(
    work: Callable[[Job], Result], waiting: deque[Job], workers: int, interrupted: list[Job]
) -> Iterator[tuple[Job, Result]]:
    """Take jobs from `waiting` until it is empty or a process dies. Unfinished jobs go to `interrupted`."""
    running: dict[Future[Result], Job] = {}
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("fork" if FORKS else "spawn"), _start_worker)
    try:
        while waiting or running:
            while waiting and len(running) < 2 * workers:
                running[pool.submit(work, waiting[0])] = waiting[0]
                waiting.popleft()
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                result = future.result()
                yield running.pop(future), result
    except BrokenProcessPool:
        interrupted.extend(running.values())
    finally:
        pool.shutdown(cancel_futures=True)


def _start_worker() -> None:
    cv2.setNumThreads(0)  # there is a process for every core already
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the main process handles Ctrl-C
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    """Without this, the workers of a killed run would stay for ever."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
