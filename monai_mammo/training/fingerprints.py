"""Hashes that stand for images, data sets and patients. Nothing here imports torch."""

import hashlib
import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

SAMPLE_BYTES = 1 << 18


def image_fingerprint(path: str) -> str:
    """Stands for an image under any name. It hashes the middle of the file, which in a mammogram is all pixels."""
    with open(path, "rb") as file:
        file.seek(os.path.getsize(path) // 2)
        return hashlib.sha256(file.read(SAMPLE_BYTES)).hexdigest()[:16]


def _mask_fingerprint(mask: object) -> object:
    """A parsed mask, with the content of each file in place of its path. Every text in a mask is a path."""
    if isinstance(mask, str):
        return hashlib.sha256(Path(mask).read_bytes()).hexdigest()
    if isinstance(mask, dict):
        return {kind: _mask_fingerprint(part) for kind, part in mask.items()}
    return list(map(_mask_fingerprint, mask)) if isinstance(mask, list) else mask


def data_fingerprint(items: Iterable[Mapping[str, Any]], files: Iterable[str] = ()) -> str:
    """Changes when an image, a label, a mask, a split or one of the further `files` does. No id goes into it."""
    cases = sorted(
        json.dumps(
            [
                image_fingerprint(item["image"]),
                os.path.getsize(item["image"]),
                item["split"],
                item["label"],
                item.get("mask_known") and _mask_fingerprint(json.loads(item["mask"])),
            ]
        )
        for item in items
    )
    return hashlib.sha256("".join(cases).encode() + b"".join(Path(file).read_bytes() for file in files)).hexdigest()


def patient_fingerprint(dataset: str, item: Mapping[str, Any]) -> str:
    """Stands for a patient. A short id can be recovered from it, so it must never be stored beside the weights."""
    family = dataset.partition("_")[0]  # the subsets of CBIS-DDSM share their patients
    return hashlib.sha256(f"{family}/{item['patient_id']}".encode()).hexdigest()[:16]
