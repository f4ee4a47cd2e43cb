"""Running a bundle in this process, with a user's mistake raised as itself."""

import logging
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from monai.bundle import ConfigWorkflow

from monai_mammo.errors import InputError


@contextmanager
def plain_errors() -> Iterator[None]:
    """Undo MONAI's wrapping of an `InputError`, and keep MONAI and ignite from logging it again."""
    logging.disable()
    try:
        yield
    except Exception as error:
        cause: BaseException | None = error
        while cause is not None:
            if isinstance(cause, InputError):
                raise cause from None
            if told := re.search(r"errors\.InputError: (.+)", str(cause)):  # a loader's worker sends only text
                raise InputError(told[1]) from None
            cause = cause.__cause__
        raise
    finally:
        logging.disable(logging.NOTSET)


def open_bundle(bundle: Path, configs: Sequence[str], **overrides: object) -> ConfigWorkflow:
    """A bundle's workflow, initialized. `configs` are the names of its config files, without `.yaml`."""
    files = [str(bundle / "configs" / f"{name}.yaml") for name in configs]
    workflow = ConfigWorkflow(files, logging_file=False, bundle_root=str(bundle.resolve()), **overrides)  # type: ignore[arg-type]
    workflow.initialize()
    return workflow


def run_bundle(bundle: Path, configs: Sequence[str], **overrides: object) -> None:
    """What `python -m monai.bundle run` does."""
    with plain_errors():
        workflow = open_bundle(bundle, configs, **overrides)
        workflow.run()
        workflow.finalize()
