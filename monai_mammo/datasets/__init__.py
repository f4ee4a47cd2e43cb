"""Data sets and folders of DICOM files as lists of items. Nothing here imports torch."""

from monai_mammo.datasets.datalist import load_datalist
from monai_mammo.datasets.exams import group_exams

__all__ = ["group_exams", "load_datalist"]
