"""Totals over rows, for the sample as it is and for resamples of whole clusters."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Generic, TypeVar

import numpy as np

if TYPE_CHECKING:
    from scipy.sparse import csc_array

Summary = TypeVar("Summary")
Part = tuple[np.ndarray | slice, np.ndarray | int, np.ndarray | float]

# One random byte to one Poisson(1) weight. Unlike draws with replacement, these need no counting afterwards.
POISSON = bytes(np.repeat([0, 1, 2, 3, 4, 5], [94, 94, 47, 16, 4, 1]).tolist())
CHUNK_WEIGHTS = 1 << 19  # weights held at a time, so that they stay in the cache
PROGRESS_WEIGHTS = 500_000_000  # about a second of work


@dataclass(frozen=True)
class Tally(Generic[Summary]):
    """A summary written as sums: each part adds its rows' values to their slots, and `read` names the totals.

    A part is `(rows, slots, values)`. `read` takes totals of shape (..., size).
    """

    size: int
    parts: Sequence[Part]
    read: Callable[[np.ndarray], Summary]

    def total(self) -> Summary:
        totals = np.zeros(self.size)
        for _, slots, values in self.parts:
            if isinstance(slots, int):
                totals[slots] += np.sort(values).sum()  # sorted, so that row order cannot move the last digit
            elif not isinstance(values, np.ndarray):
                totals += values * np.bincount(slots, minlength=self.size)
            else:
                order = np.argsort(values)
                totals += np.bincount(slots[order], values[order], self.size)
        return self.read(totals)

    def matrix(self, clusters: np.ndarray, n_clusters: int) -> "csc_array":
        """The sparse slots-by-clusters matrix whose product with cluster weights gives the totals."""
        from scipy.sparse import csc_array  # slow to import, and needed only for intervals

        spread = [np.broadcast_arrays(clusters[rows], slots, values) for rows, slots, values in self.parts]
        columns, slots, values = (
            np.concatenate(arrays, dtype=kind) for arrays, kind in zip(zip(*spread), (np.int32, np.int32, float))
        )
        matrix = csc_array((values, (slots, columns)), shape=(self.size, n_clusters)).astype(np.float32)
        matrix.eliminate_zeros()
        return matrix


def joined(tallies: Sequence[Tally[Summary]]) -> Tally[list[Summary]]:
    """Several tallies as one."""
    ends = np.cumsum([0, *(tally.size for tally in tallies)]).tolist()
    parts = [(rows, slots + start, values) for t, start in zip(tallies, ends) for rows, slots, values in t.parts]
    return Tally(ends[-1], parts, lambda totals: [t.read(totals[..., a:b]) for t, a, b in zip(tallies, ends, ends[1:])])


def _chunks(n_clusters: int, resamples: int, weights: int = CHUNK_WEIGHTS) -> Iterator[int]:
    """How many resamples to draw at a time, to hold about so many weights."""
    step = min(max(weights // n_clusters // 16 * 16, 16), 256)
    starts: Iterable[int] = range(0, resamples, step)
    if n_clusters * resamples > PROGRESS_WEIGHTS and sys.stderr.isatty():
        from tqdm import tqdm

        starts = tqdm(starts, desc="resampling", unit_scale=step, leave=False)
    return (min(step, resamples - start) for start in starts)


def poisson_weights(n_clusters: int, resamples: int, seed: int) -> Iterator[np.ndarray]:
    """An independent Poisson(1) weight for each cluster, in pieces of shape (clusters, some resamples)."""
    generator = np.random.SFC64(seed)
    for size in _chunks(n_clusters, resamples):
        drawn = generator.random_raw(n_clusters * size // 8 + 1).tobytes().translate(POISSON)
        yield np.frombuffer(drawn, np.uint8, n_clusters * size).astype(np.float32).reshape(n_clusters, -1)


def drawn_weights(n_clusters: int, resamples: int, seed: int) -> Iterator[np.ndarray]:
    """How often each cluster is drawn in Efron's bootstrap, in pieces of shape (clusters, some resamples)."""
    rng = np.random.default_rng(seed)
    for size in _chunks(n_clusters, resamples, CHUNK_WEIGHTS // 8):  # draws and exact curves take more room
        counts = np.empty((size, n_clusters), np.uint8)  # the mean count is 1
        for row, drawn in zip(counts, rng.integers(0, n_clusters, counts.shape)):
            row[:] = np.bincount(drawn, minlength=n_clusters)
        yield counts.T.astype(np.float32, order="C")


def leave_one_out(matrix: "csc_array") -> Iterator[np.ndarray]:
    """The jackknife's totals, without each cluster in turn, in pieces of shape (some clusters, slots)."""
    exact = matrix.astype(float)
    totals, step = exact.sum(axis=1), max(CHUNK_WEIGHTS // 4 // exact.shape[0], 1)
    for start in range(0, exact.shape[1], step):
        yield totals - exact[:, start : start + step].T.toarray()
