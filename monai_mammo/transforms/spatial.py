"""Turning and cropping an image to its breast."""

from collections.abc import Hashable

from monai.config import KeysCollection

from monai_mammo.imaging.anatomy.locate import plan_breast
from monai_mammo.imaging.geometry.plan import Plan
from monai_mammo.transforms.item import Item
from monai_mammo.transforms.planned import Planned, Plannedd


class OrientBreast(Planned):
    """Mirror an image, if need be, so that its chest wall is on the left. The pixels decide, not the laterality tag."""

    def plan(self, item: Item) -> Plan:
        return plan_breast(item.upright(), crop=False)


class CropBreast(Planned):
    """Crop an image to its breast, with a small margin. An all-tissue or blank image passes through."""

    def plan(self, item: Item) -> Plan:
        return plan_breast(item.scans[0], orient=False)


class _WithoutOptions(Plannedd):
    array_form: type[Planned]

    def __init__(
        self,
        keys: KeysCollection,
        mask_keys: KeysCollection | None = None,
        box_keys: KeysCollection = "boxes",
        source_key: Hashable | None = None,
        allow_missing_keys: bool = False,
    ) -> None:
        super().__init__(self.array_form(), keys, mask_keys, box_keys, source_key, allow_missing_keys)


class OrientBreastd(_WithoutOptions):
    """Dictionary form of :class:`OrientBreast`. Its keys are as for :class:`PrepareMammogramd`."""

    array_form = OrientBreast


class CropBreastd(_WithoutOptions):
    """Dictionary form of :class:`CropBreast`. Its keys are as for :class:`PrepareMammogramd`."""

    array_form = CropBreast
