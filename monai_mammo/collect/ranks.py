"""Bring every rank's rows together, and say which rank is missing if one does not come."""

import time
import warnings
from collections.abc import Callable
from typing import TypeVar

import torch.distributed as dist

from monai_mammo.collect.private_api import default_store
from monai_mammo.errors import InputError, MammoWarning, listing, option

NOTE_AFTER_SECONDS = 15.0
Share = TypeVar("Share")


def rank() -> int:
    """This process's rank; 0 outside a distributed run."""
    return dist.get_rank() if dist.is_available() and dist.is_initialized() else 0


def world_size() -> int:
    """The number of processes; 1 outside a distributed run."""
    return dist.get_world_size() if dist.is_available() and dist.is_initialized() else 1


def _count(what: str, who: int, more: int = 0) -> int:
    return default_store().add(f"monai_mammo/{what}/{who}", more)


class RankBarrier:
    """A roll call in the process group's key-value store, before the one collective call.

    A collective cannot say who is missing, and pairs with whatever another rank calls next. So each rank counts its
    turns in the store. A rank that fails takes its turn by leaving its error there, for the others to raise.

    Args:
        name: the same on every rank.
        timeout: seconds without a sign of life after which a rank counts as absent; None for the process group's.
    """

    def __init__(self, name: str, timeout: float | None) -> None:
        self.name, self._timeout = name, timeout
        self._last_sign = 0.0
        self._announced = ""

    def still_working(self) -> None:
        """Show waiting ranks that this one is alive."""
        if time.monotonic() - self._last_sign > min(1, (self._timeout or 10) / 10):
            self._last_sign = time.monotonic()
            _count("batches", rank(), 1)

    def announce(self, size: int | None) -> None:
        """Say how many items this rank's loader has, if that is known."""
        self._announced = f"monai_mammo/size/{self.name}/{_count('turns', rank())}"
        default_store().set(f"{self._announced}/{rank()}", str(-1 if size is None else size))

    def sizes(self) -> list[int | None]:
        """What every rank has announced."""
        store = default_store()
        self._wait(lambda who: store.check([f"{self._announced}/{who}"]))
        texts = [store.get(f"{self._announced}/{who}") for who in range(world_size())]
        return [None if int(text) < 0 else int(text) for text in texts]

    def fail(self, error: Exception) -> None:
        """Take this rank's turn with an error."""
        default_store().set(f"monai_mammo/error/{_count('turns', rank()) + 1}", f"rank {rank()}: {error}")
        _count("turns", rank(), 1)

    def gather(self, share: Share) -> list[Share]:
        """Every rank's `share`, in order of rank."""
        shares: list = [None] * world_size()
        try:
            self._take_turn()
            dist.all_gather_object(shares, (self.name, share))
        except RuntimeError as error:
            raise RuntimeError(f"{self.name}: another rank stopped; see its own error. ({error})") from error
        # Gloo's thread needs the interpreter lock to free the buffers. Older torch hangs if the group ends before that.
        time.sleep(0.05)
        for who, (name, _) in enumerate(shares):
            if name != self.name:
                raise InputError(f"{self.name} met {name} on rank {who}. {self._advice()}")
        return [each for _, each in shares]

    def _take_turn(self) -> None:
        store, turn = default_store(), _count("turns", rank(), 1)
        error = f"monai_mammo/error/{turn}"
        try:
            self._wait(lambda who: _count("turns", who) >= turn or store.check([error]))
        except InputError:
            _count("turns", rank(), -1)
            raise
        if store.check([error]):
            raise InputError(store.get(error).decode())

    def _advice(self) -> str:
        return (
            f"Add it and run it on every rank, or set {option('distributed', False)} if this rank sees all the cases."
        )

    def _wait(self, has_come: Callable[[int], bool]) -> None:
        timeout = self._timeout or default_store().timeout.total_seconds()  # type: ignore[attr-defined]
        missing, progress, since, pause, noted = list(range(world_size())), None, time.monotonic(), 0.001, False
        while missing := [who for who in missing if not has_come(who)]:
            if progress != (now := [_count("batches", who) for who in missing]):
                progress, since = now, time.monotonic()
            waited = time.monotonic() - since
            if waited > timeout:
                raise InputError(
                    f"{self.name}: rank {listing(missing)} did not join, and scored no batch for {timeout:g} s. "
                    f"{self._advice()} If that rank is only slow, raise {option('timeout')}."
                )
            if waited > NOTE_AFTER_SECONDS and not noted:
                noted = True
                note = f"{self.name} is waiting for rank {listing(missing)}, for up to {timeout:g} s."
                warnings.warn(f"{note} If it never comes: {self._advice()}", MammoWarning, stacklevel=2)
            time.sleep(pause := min(2 * pause, 0.1))
