"""Corrections to MONAI's saving, its cache on disk and `Compose`, which act only on tensors from `LoadMammogram`.

MONAI has no hook for these. Registering a writer, for one, comes too late for a `SaveImage` that is already built.
"""

import functools
import os
import warnings
from collections.abc import Callable, Mapping
from enum import Enum
from pathlib import Path
from typing import Any

import monai.data.dataset
import numpy as np
import torch
from monai.data import MetaTensor, PILWriter
from monai.transforms import Compose, SaveImage

from monai_mammo.errors import MammoWarning
from monai_mammo.transforms.overlay import check_stock_masks
from monai_mammo.transforms.saving import short_code
from monai_mammo.transforms.tensors import is_from_our_loader

_saved_from: dict[str, Path] = {}
"""For each file that this process has saved, the file that its tensor came from."""


def install() -> None:
    """Apply the corrections."""
    PILWriter.set_metadata = _note_metadata(PILWriter.set_metadata)  # type: ignore[method-assign]
    PILWriter.write = _write_upright(PILWriter.write)  # type: ignore[method-assign]
    SaveImage.__call__ = _one_file_per_image(SaveImage.__call__)  # type: ignore[method-assign]
    Compose.__call__ = _check_finished_item(Compose.__call__)  # type: ignore[method-assign]
    if hasattr(monai.data.dataset, "convert_to_tensor"):  # MONAI 1.5.0 caches tensors as they are
        monai.data.dataset.convert_to_tensor = _keep_metadata(monai.data.dataset.convert_to_tensor)


def _note_metadata(set_metadata: Callable[..., None]) -> Callable[..., None]:
    """Keep our metadata on the writer, for `write`."""

    @functools.wraps(set_metadata)
    def wrapper(writer: PILWriter, meta_dict: Mapping | None = None, *args: object, **options: object) -> None:
        set_metadata(writer, meta_dict, *args, **options)
        if meta_dict and is_from_our_loader(meta_dict):
            vars(writer)["mammogram_meta"] = meta_dict

    return wrapper


def _write_upright(write: Callable[..., None]) -> Callable[..., None]:
    """`PILWriter` swaps rows and columns, to undo what `LoadImage` does. Our loader never swapped them."""

    @functools.wraps(write)
    def wrapper(writer: PILWriter, filename: str | os.PathLike, *args: object, **options: object) -> None:
        if meta := vars(writer).get("mammogram_meta"):
            options.setdefault("reverse_indexing", bool(meta["transposed"]))
        write(writer, filename, *args, **options)

    return wrapper


def _one_file_per_image(save: Callable[..., Any]) -> Callable[..., Any]:
    """`SaveImage` names a file after its source's name alone, and mammogram downloads repeat those names."""

    @functools.wraps(save)
    def wrapper(saver: SaveImage, img: object, meta_data: dict | None = None, filename: object = None) -> object:
        meta = img.meta if isinstance(img, MetaTensor) else meta_data or {}
        if filename is None and is_from_our_loader(meta) and "filename_or_obj" in meta:
            source = Path(os.path.abspath(meta["filename_or_obj"]))
            target = os.path.abspath(saver.folder_layout.filename(**saver.fname_formatter(meta, saver)))
            earlier = _saved_from.get(target, source)
            if earlier != source and earlier.stem == source.stem and os.path.exists(target):
                filename = f"{target.removesuffix(saver.output_ext)}-{short_code(str(source))}"
                warnings.warn(
                    f"{target} holds the result for {earlier}, so that for {source} gets a code after its name. "
                    "monai_mammo.SaveMaskd names each file after its image_id.",
                    MammoWarning,
                    stacklevel=2,
                )
            else:
                _saved_from[target] = source
        return save(saver, img, meta_data, filename)

    return wrapper


def _check_finished_item(call: Callable[..., Any]) -> Callable[..., Any]:
    """A mask that `LoadImaged` has swapped may meet none of our transforms, so look at what a pipeline returns."""

    @functools.wraps(call)
    def wrapper(
        steps: Compose, input_: object, start: int = 0, end: int | None = None, *args: object, **options: object
    ) -> object:
        result = call(steps, input_, start, end, *args, **options)
        for item in result if isinstance(result, list) else [result]:
            if end is None and isinstance(item, dict):
                check_stock_masks(item)
        return result

    return wrapper


def _keep_metadata(convert: Callable[..., Any]) -> Callable[..., Any]:
    """`PersistentDataset` strips metadata, so cached tensors of ours would lack their layout, view and id."""

    @functools.wraps(convert)
    def wrapper(data: object, *args: object, **options: object) -> object:
        def keep(given: object, converted: Any) -> object:
            if isinstance(given, MetaTensor) and is_from_our_loader(given.meta) and type(converted) is torch.Tensor:
                return MetaTensor(
                    converted, meta=_plain(given.meta), applied_operations=_plain(given.applied_operations)
                )
            if isinstance(given, dict) and isinstance(converted, dict):
                return {key: keep(given[key], value) for key, value in converted.items()}
            if isinstance(given, list | tuple) and isinstance(converted, list | tuple):
                return type(converted)(map(keep, given, converted))
            return converted

        return keep(data, convert(data, *args, **options))

    return wrapper


def _plain(value: Any) -> Any:
    """A value in the types that `torch.load` accepts with `weights_only=True`, as the cache reads it."""
    if isinstance(value, Enum):
        return _plain(value.value)
    if isinstance(value, Mapping):
        return {_plain(key): _plain(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple | range):
        return (list if isinstance(value, list) else tuple)(map(_plain, value))
    if isinstance(value, np.ndarray | np.generic):
        return torch.tensor(value.copy()) if value.ndim and value.dtype.kind in "bif" else value.tolist()
    if isinstance(value, MetaTensor):
        return value.as_tensor()
    return value if isinstance(value, str | int | float | torch.Tensor | torch.dtype | None) else str(value)
