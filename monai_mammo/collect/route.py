"""Where the first batch had its class scores and labels, so that later ones need no new search."""

from typing import NamedTuple

import numpy as np

from monai_mammo.collect import device
from monai_mammo.collect.batch import Step
from monai_mammo.collect.ids import IdFinder
from monai_mammo.collect.rows import Rows
from monai_mammo.collect.values import pick


class Route(NamedTuple):
    """It serves batches in which nothing new was observed, and whose rows have the shapes of the first one's.

    Attributes:
        keys: those of the scores and of the labels in the output; None if the output is a pair.
    """

    keys: tuple[str, str] | None
    ids: IdFinder

    def add(self, step: Step, rows: Rows) -> bool:
        """Keep a batch. False if it is of another form, and so has to be read in full."""
        output = step.output
        if self.keys:
            wanted = [pick(output, self.keys[0]), pick(output, self.keys[1])]
        elif isinstance(output, tuple) and len(output) == 2:
            wanted = [*output]
        else:
            return False
        ids = self.ids.pick(step.batch)
        values, labels, *columns = device.fetch([*wanted, *ids.values()])
        try:
            values, labels = np.asarray(values), np.asarray(labels)
        except ValueError:
            return False
        shapes = rows.shapes
        if not (values.ndim and labels.ndim and len(values) == len(labels) and values.shape != shapes["values"]):
            return False
        alike = values.shape[1:] == shapes["values"] and labels.shape[1:] == shapes["label"]
        if not (alike and values.dtype.kind in "biuf" and labels.dtype.kind in "biuf"):
            return False
        objects = self.ids.read(dict(zip(ids, columns, strict=True)), len(values)) if ids else ids
        rows.add(len(values), {"values": values, "label": labels}, objects)  # type: ignore[arg-type]
        return True
