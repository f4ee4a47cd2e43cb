"""Join the ranks' rows, leaving out the duplicates that a sampler adds to give every rank as many.

Duplicates are known by the sampler or by their ids. Without either, equal shares may hide some, and that is an error.
"""

from collections.abc import Sequence, Sized

import numpy as np
from torch.utils.data import DistributedSampler

from monai_mammo.collect.ids import row_name
from monai_mammo.collect.rows import OPTIONAL, Columns
from monai_mammo.errors import InputError, option
from monai_mammo.tables.table import factorize

# Lightning's and ignite's wrappers give other indices, but put the duplicates in the same places.
WRAPPERS = ("DistributedSamplerWrapper", "DistributedProxySampler")
SAME_OUTPUT = 5e-2  # another batch, or half precision, moves one image's output no further


def distributed_sampler(source: object) -> DistributedSampler | None:
    """The sampler of a loader, or the sampler itself, if it is known where it puts its duplicates."""
    sampler = getattr(getattr(source, "batch_sampler", None), "sampler", getattr(source, "sampler", source))
    if not isinstance(sampler, DistributedSampler):
        return None
    return (
        sampler if type(sampler).__iter__ is DistributedSampler.__iter__ or type(sampler).__name__ in WRAPPERS else None
    )


def item_count(loader: object) -> int | None:
    """How many items a loader gives this rank, if it says so."""
    sampler = getattr(getattr(loader, "batch_sampler", None), "sampler", None)
    try:
        return len(sampler) if isinstance(sampler, Sized) else None
    except TypeError:
        return None


def real_rows(source: object, rows: int, batches: int) -> int | None:
    """How many of a rank's rows come before its duplicates; None if its sampler does not say."""
    if (sampler := distributed_sampler(source)) is None:
        return None
    # The sampler hands out the items in rounds, and fills the last round with the first items again.
    items = len(sampler.dataset if isinstance(sampler.dataset, Sized) else ())
    real = len(range(sampler.rank, items, sampler.num_replicas))
    size = getattr(source, "batch_size", None)
    if real >= len(sampler) or (size and batches * size <= real):  # there are none, or the epoch ended before them
        return rows
    rows_per_item, rest = divmod(rows, len(sampler))
    return None if rest else real * rows_per_item


def unknown_duplicates() -> InputError:
    return InputError(
        "the ranks may repeat some cases to get as many each, and nothing says which. Give each item an image_id, or "
        f"pass the loader's DistributedSampler as {option('sampler')}. If no case is on two ranks, set "
        f"{option('sampler', 'disjoint')}. If each rank sees all the cases, set {option('distributed', False)}."
    )


def join_ranks(parts: Sequence[Columns], real: Sequence[int | None], by_id: bool) -> tuple[Columns, np.ndarray]:
    """All rows in the order in which they were handed out, and the place of each among the ranks' rows end to end.

    Args:
        parts: the columns of each rank that has rows.
        real: how many of its rows are no duplicates, where that is known.
        by_id: whether a row's id says which case it is.
    """
    sizes = [len(next(iter(part.values()))) for part in parts]
    if len(parts) == 1 and real[0] in (None, sizes[0]):
        return parts[0], np.arange(sizes[0])
    turn, rank = np.concatenate([np.arange(size) for size in sizes]), np.repeat(np.arange(len(parts)), sizes)
    order = turn.argsort(kind="stable")
    order = order[(turn < np.array([np.inf if count is None else count for count in real])[rank])[order]]
    names = dict.fromkeys(name for part in parts for name in part)
    if not all(OPTIONAL in part for part in parts):
        names.pop(OPTIONAL, None)
    columns = {name: _column(name, parts, sizes)[order] for name in names}
    if None not in real:
        return columns, order
    key = next((name for name in ("image_id", "path") if name in columns and by_id), None)
    if key is None:
        if len(set(sizes)) == 1:
            raise unknown_duplicates()
        return columns, order
    kept = ~_on_an_earlier_rank(columns, key, rank[order])
    return {name: column[kept] for name, column in columns.items()}, order[kept]


def _column(name: str, parts: Sequence[Columns], sizes: list[int]) -> np.ndarray:
    pieces = [part.get(name, np.full(size, "", object)) for part, size in zip(parts, sizes, strict=True)]
    try:  # a batch of one may have lost an axis of length 1
        return np.concatenate([piece.reshape(len(piece), *pieces[0].shape[1:]) for piece in pieces])
    except ValueError:
        raise InputError("the ranks' outputs differ in shape. Run the same network and steps on each.") from None


def _on_an_earlier_rank(columns: Columns, key: str, rank: np.ndarray) -> np.ndarray:
    """The rows whose id another rank has already given. A repeat within one rank is the user's own."""
    codes = factorize(np.array(list(map(str, columns[key])), object))[0]
    first = np.unique(codes, return_index=True)[1][codes]
    again = rank != rank[first]
    # A file may rightly give several cases, as its crops do. Then only the sampler can say which are duplicates.
    for name in ("label", "scores" if "scores" in columns else "values")[: 1 + (key == "path")]:
        if name in columns and again.any():
            ours, theirs = (columns[name][rows].reshape(again.sum(), -1) for rows in (again, first[again]))
            same = ours == theirs if name == "label" else np.isclose(ours, theirs, SAME_OUTPUT, SAME_OUTPUT)
            if (differs := ~(same | (ours != ours)).all(axis=1)).any():
                raise InputError(
                    f"{row_name(columns, np.flatnonzero(again)[differs.argmax()])} is on two ranks with different "
                    f"{'labels' if name == 'label' else 'outputs'}. Give each case an image_id of its own."
                )
    return again
