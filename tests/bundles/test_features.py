"""The feature cache, and the outlines of a lesion map."""

import pickle

import numpy as np
import pytest
import torch
from monai.data import CacheDataset
from monai.transforms import Compose

from monai_mammo import InputError
from monai_mammo.networks.encoder import PretrainedEncoder
from monai_mammo.training.features import EncodePatchesd, EncodeRegionsd, LoadPatchesd, loaded, pad_columns
from monai_mammo.training.outlines import outline_lesions
from monai_mammo.training.targets import CompressMaskd, LesionTargetd


@pytest.fixture
def image():
    """Tissue in the first three of eight columns of patches."""
    return torch.nn.functional.pad(torch.rand(1, 56, 21, generator=torch.manual_seed(0)), (0, 35))


def test_features_are_computed_once_and_follow_pixels_and_settings(tiny, image, tmp_path):
    def path(pixels, **options):
        return EncodePatchesd("image", model=tiny, feature_dir=tmp_path, **options)({"image": pixels})["patches"]

    first, changed = path(image), image.clone()
    changed[0, 30, 3] += 1e-3
    torch.testing.assert_close(loaded(first), EncodePatchesd("image", model=tiny)({"image": image})["patches"])
    assert len({first, path(image.clone()), path(changed), path(image, depths=[1.0])}) == 3
    with open(first, "w") as file:
        file.write("damaged")
    with pytest.raises(InputError, match="damaged. Delete"):
        loaded(path(image))


def test_background_is_left_out_and_the_rest_is_the_encoders_own(tiny, image):
    image[:, :7, :7] = 0
    features = EncodePatchesd("image", [1.0], tiny)({"image": image})["patches"]
    assert features.shape == (32, 8, 3) and features.any(0).sum() == 23 and not features[:, 0, 0].any()
    encoder, everywhere = PretrainedEncoder(tiny).eval(), torch.ones(8, 8, dtype=torch.bool)
    torch.testing.assert_close(
        encoder.norm(encoder.patch_tokens(image, everywhere, [2])), encoder.tokens(image[None])[1][0]
    )


def test_a_dataset_keeps_no_features_or_pixels_in_memory(tiny, image, tmp_path):
    mask = torch.zeros(1, 56, 56)
    mask[:, 7:14, :10] = 1
    steps = [
        EncodePatchesd("image", model=tiny, feature_dir=tmp_path),
        CompressMaskd("mask", 7),
        LoadPatchesd("image"),
        LesionTargetd("mask"),
    ]
    dataset = CacheDataset([{"image": image, "mask": mask, "label": 0}], Compose(steps), progress=False)
    assert len(pickle.dumps(dataset._cache[0])) < 1000
    assert dataset[0]["label"].sum((1, 2)).tolist() == pytest.approx([70 * (4 / 7) ** 2, 0], rel=0.05)
    narrow = dataset[0] | {"image": dataset[0]["image"][..., :2]}
    batch = pad_columns([dataset[0], narrow])["image"]
    assert batch.shape[2:] == (8, 3) and batch[0].equal(dataset[0]["image"]) and not batch[1, ..., 2].any()


def test_only_the_class_tokens_of_regions_are_kept(tiny, tmp_path):
    tokens = EncodeRegionsd("image", tiny, feature_dir=tmp_path)({"image": torch.rand(5, 1, 56, 56)})["image"]
    assert tokens.shape == (5, 16) and tokens.untyped_storage().nbytes() == 5 * 16 * 4


def test_a_lesion_has_its_peaks_score_and_a_shoulder_is_no_lesion():
    probability = np.array([[0, 0.3, 0.8, 0.6, 0.7, 0.1, 0.02, 0.2, 0.19, 0, 0.005]], np.float32)
    assert outline_lesions(probability)[0] == pytest.approx([0, 0, 0.8, 0.8, 0.8, 0, 0, 0.2, 0.2, 0, 0])
