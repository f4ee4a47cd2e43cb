"""One way to time ours against its peers."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    """One line of the table. Smaller values are better, so the ratio is `theirs / ours`."""

    feature: str
    size: str
    ours: float
    peer: str = ""
    theirs: float | None = None
    goal: float | None = 2.0
    unit: str = "s"


def best_times(calls: Mapping[str, Callable[[], object]], seconds: float = 1.0) -> dict[str, float]:
    """The best time of each call. They take turns, so that a busy moment hits all alike."""
    best = dict.fromkeys(calls, float("inf"))
    spent = dict.fromkeys(calls, 0.0)
    for turn in range(25):
        for name, call in calls.items():
            # A call gets a second turn, since the first pays for imports, unless it is too slow for that to matter.
            if spent[name] < (5 * seconds if turn < 2 else seconds / len(calls)):
                start = time.perf_counter()
                call()
                took = time.perf_counter() - start
                best[name] = min(best[name], took)
                spent[name] += took if turn or took > 5 * seconds else 0
    return best


def race(
    feature: str,
    size: str,
    ours: Callable[[], object],
    peers: Mapping[str, Callable[[], object]],
    goal: float | None = 2.0,
    seconds: float = 1.0,
) -> Row:
    """Time ours and every peer in one run, and keep the fastest peer."""
    times = best_times({"": ours, **peers}, seconds)
    peer = min(peers, key=times.__getitem__, default="")
    return Row(feature, size, times[""], peer, times[peer] if peers else None, goal)
