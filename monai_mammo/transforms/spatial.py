"""Turning and cropping an image to its breast."""

from collections.abc import Hashable

from monai.config import KeysCollection

from monai_mammo.imaging.anatomy.locate import plan_breast
from monai_mammo.imaging.geometry.plan import Plan
from monai_mammo.transforms.geometric import GeometricTransform, GeometricTransformd
from monai_mammo.transforms.keys import BOX_KEY
from monai_mammo.transforms.tensors import TensorImage


class OrientBreast(GeometricTransform):
    """Mirror an image, if need be, so that its chest wall is on the left. The pixels decide, not the laterality tag.

    Examples:
        >>> import numpy as np
        >>> import monai_mammo as mm
        >>> from monai_mammo.imaging.synthetic import synthetic_mammogram
        >>> image = synthetic_mammogram(np.random.default_rng(0), (200, 160), side="R").image[None]
        >>> np.array_equal(mm.OrientBreast()(image), image[:, :, ::-1])
        True
    """

    def plan(self, image: TensorImage) -> Plan:
        return plan_breast(image.upright(), crop=False)


class CropBreast(GeometricTransform):
    """Crop an image to its breast, with a small margin. An all-tissue or blank image passes through.

    Examples:
        >>> import numpy as np
        >>> import monai_mammo as mm
        >>> from monai_mammo.imaging.synthetic import synthetic_mammogram
        >>> image = synthetic_mammogram(np.random.default_rng(0), (200, 160)).image[None]
        >>> mm.CropBreast()(image).shape[2] < 160
        True
    """

    def plan(self, image: TensorImage) -> Plan:
        return plan_breast(image.channels[0], orient=False)


class OrientBreastd(GeometricTransformd):
    """Dictionary form of [`OrientBreast`][monai_mammo.OrientBreast]. Masks and boxes move with their image.

    Args:
        keys: the image, and its masks or further images.
        mask_keys: the keys that are masks, as in [`PrepareMammogramd`][monai_mammo.PrepareMammogramd].
        box_keys: the keys that hold rows of xmin, ymin, xmax, ymax, where x is the column. Absent keys are skipped.
        source_key: the image whose geometry every key follows, further images too.
        allow_missing_keys: skip keys that an item lacks.

    Examples:
        >>> import numpy as np
        >>> import monai_mammo as mm
        >>> from monai_mammo.imaging.synthetic import synthetic_mammogram
        >>> view = synthetic_mammogram(np.random.default_rng(0), (200, 160), side="R", lesion=True)
        >>> mm.OrientBreastd("image")({"image": view.image[None], "boxes": [[140, 80, 150, 90]]})["boxes"]
        [[10.0, 80.0, 20.0, 90.0]]
    """

    def __init__(
        self,
        keys: KeysCollection,
        mask_keys: KeysCollection | None = None,
        box_keys: KeysCollection = BOX_KEY,
        source_key: Hashable | None = None,
        allow_missing_keys: bool = False,
    ) -> None:
        super().__init__(OrientBreast(), keys, mask_keys, box_keys, source_key, allow_missing_keys)


class CropBreastd(GeometricTransformd):
    """Dictionary form of [`CropBreast`][monai_mammo.CropBreast]. Masks and boxes move with their image.

    Args:
        keys: the image, and its masks or further images.
        mask_keys: the keys that are masks, as in [`PrepareMammogramd`][monai_mammo.PrepareMammogramd].
        box_keys: the keys that hold rows of xmin, ymin, xmax, ymax, where x is the column. Absent keys are skipped.
        source_key: the image whose geometry every key follows, further images too.
        allow_missing_keys: skip keys that an item lacks.

    Examples:
        >>> import numpy as np
        >>> import monai_mammo as mm
        >>> from monai_mammo.imaging.synthetic import synthetic_mammogram
        >>> view = synthetic_mammogram(np.random.default_rng(0), (200, 160), side="R", lesion=True)
        >>> item = mm.CropBreastd(["image", "mask"])({"image": view.image[None], "mask": view.lesion[None]})
        >>> item["mask"].shape == item["image"].shape
        True
    """

    def __init__(
        self,
        keys: KeysCollection,
        mask_keys: KeysCollection | None = None,
        box_keys: KeysCollection = BOX_KEY,
        source_key: Hashable | None = None,
        allow_missing_keys: bool = False,
    ) -> None:
        super().__init__(CropBreast(), keys, mask_keys, box_keys, source_key, allow_missing_keys)
