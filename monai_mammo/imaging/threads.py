"""Sharing one image's work between threads. The decoders, OpenCV and SciPy all release the interpreter lock."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")


def share(work: Callable[[Sequence[T]], None], jobs: Sequence[T], threads: int) -> None:
    """Split `jobs` between up to `threads` calls of `work`, one of them in this thread."""
    threads = min(threads, len(jobs))
    if threads < 2:
        work(jobs)
        return
    # A new pool each time: one kept between calls would be dead in a forked DataLoader worker.
    with ThreadPoolExecutor(threads - 1) as pool:
        others = [pool.submit(work, jobs[i::threads]) for i in range(1, threads)]
        work(jobs[::threads])
        for other in others:
            other.result()
