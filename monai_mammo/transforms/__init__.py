"""MONAI transforms for mammograms, in array and dictionary forms."""

from monai_mammo.transforms import monai_patches
from monai_mammo.transforms.boxes import AlignBoxesd
from monai_mammo.transforms.intensity import Clahe, Clahed
from monai_mammo.transforms.io import LoadMammogram, LoadMammogramd
from monai_mammo.transforms.prepare import PrepareMammogram, PrepareMammogramd
from monai_mammo.transforms.regions import (
    BreastMask,
    BreastMaskd,
    PectoralMask,
    PectoralMaskd,
    RemoveArtifacts,
    RemoveArtifactsd,
    RemovePectoral,
    RemovePectorald,
)
from monai_mammo.transforms.rois import ExtractRois, ExtractRoisd
from monai_mammo.transforms.saving import SaveMaskd
from monai_mammo.transforms.spatial import CropBreast, CropBreastd, OrientBreast, OrientBreastd

monai_patches.install()

__all__ = [
    "AlignBoxesd",
    "BreastMask",
    "BreastMaskd",
    "Clahe",
    "Clahed",
    "CropBreast",
    "CropBreastd",
    "ExtractRois",
    "ExtractRoisd",
    "LoadMammogram",
    "LoadMammogramd",
    "OrientBreast",
    "OrientBreastd",
    "PectoralMask",
    "PectoralMaskd",
    "PrepareMammogram",
    "PrepareMammogramd",
    "RemoveArtifacts",
    "RemoveArtifactsd",
    "RemovePectoral",
    "RemovePectorald",
    "SaveMaskd",
]
