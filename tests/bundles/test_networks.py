"""The exported networks and losses, against arithmetic and against transformers' own forward pass."""

import json
import math

import pytest
import torch
from torch.nn import functional

import monai_mammo as mm
from monai_mammo.networks.region_classifier import embed_boxes, rotate_by_rank

SHAPE = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "image_size": 32, "patch_size": 8}


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def test_the_region_classifier_has_the_published_number_of_parameters():
    assert sum(weights.numel() for weights in mm.RegionClassifier().parameters()) == 16_086_785


def test_a_box_gets_sines_and_cosines_of_falling_frequency():
    embedded = embed_boxes(torch.tensor([0.25, 0.0, 0.5, 1.0])).reshape(4, 2, 32)
    assert embedded[0, :, 0].tolist() == pytest.approx([1, 0], abs=1e-6)
    assert embedded[2, 0, 8].item() == pytest.approx(math.sin(math.pi / 10))
    assert embedded[1].tolist() == [[0] * 32, [1] * 32]


def test_rotary_embedding_multiplies_pairs_by_a_phase_of_the_rank():
    tokens = torch.randn(2, 5, 8)
    phases = torch.exp(1j * torch.arange(5)[:, None] * torch.tensor([1, 0.1, 0.01, 0.001]))
    expected = torch.complex(tokens[..., :4], tokens[..., 4:]) * phases
    torch.testing.assert_close(rotate_by_rank(tokens), torch.cat([expected.real, expected.imag], -1))


def test_the_region_loss_weights_positives_and_leaves_out_the_whole_breast():
    tokens = torch.tensor([[5.0, 5], [1, 0], [0, 2], [-3, 0]]).expand(2, 4, 2)  # one of three pairs is parallel
    loss = mm.RegionClassifierLoss()((torch.zeros(2, 1), tokens), torch.tensor([0, 1]))
    assert loss.item() == pytest.approx(5.5 * math.log(2) + 0.3 / 3)


def test_the_lesion_loss_takes_the_lesion_and_the_hardest_other_patches():
    logits, target = torch.tensor([[[[0.0, 2.0, -1.0, -9.0]]]]), torch.tensor([[[[1.0, 0, 0, 0, 0, 0]]]])
    cross_entropy = math.log(2) + (math.log(1 + math.e**2) + math.log(1 + math.e**-1)) / 2
    dice = 1 / (logits.sigmoid().square().sum().item() + 1)
    logits, target = (functional.interpolate(each, scale_factor=4) for each in (logits, target))
    assert mm.LesionMapLoss(2, dice_weight=3, image_weight=5)(
        logits.repeat(1, 3, 1, 1), target.repeat(1, 2, 1, 1)
    ).item() == pytest.approx(2 * cross_entropy + 3 * (1 - dice) + 5 * math.log(1 + math.e**2))


def test_background_and_padding_count_for_nothing():
    features = torch.randn(1, 20, 5, 4) + 3
    padded, pooling = functional.pad(features, (0, 3)), mm.AttentionPooling(20).eval()
    torch.testing.assert_close(pooling(padded), pooling(features))
    maps = mm.LesionDecoder(20)(padded).sigmoid()
    assert maps[..., 16:].max() < 1e-4 < maps[..., :12].min()


@pytest.mark.parametrize("kind", ["Dinov2", "Dinov2WithRegisters", "ViT"])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_an_encoder_is_loaded_by_its_own_config(tmp_path, kind, dtype):
    transformers = pytest.importorskip("transformers")
    if not hasattr(transformers, f"{kind}Model"):
        pytest.skip(f"this version of transformers has no {kind}")
    model = getattr(transformers, f"{kind}Model")(getattr(transformers, f"{kind}Config")(**SHAPE)).to(dtype).eval()
    model.save_pretrained(tmp_path)
    (tmp_path / "preprocessor_config.json").write_text(json.dumps({"image_mean": [0.1] * 3, "image_std": [0.7] * 3}))
    images, options = torch.rand(2, 1, 48, 24), {"interpolate_pos_encoding": True} if kind == "ViT" else {}
    expected = model.float()((images.expand(2, 3, 48, 24) - 0.1) / 0.7, **options).last_hidden_state
    class_tokens, patch_tokens = mm.PretrainedEncoder(tmp_path).tokens(images)
    torch.testing.assert_close(class_tokens, expected[:, 0])
    torch.testing.assert_close(patch_tokens, expected[:, -18:])


def test_an_encoder_that_would_be_partly_random_is_refused(tmp_path):
    transformers = pytest.importorskip("transformers")
    transformers.Dinov2Model(transformers.Dinov2Config(**SHAPE)).save_pretrained(tmp_path)
    transformers.Dinov2Config(**SHAPE | {"num_hidden_layers": 3}).save_pretrained(tmp_path)
    with pytest.raises(mm.InputError, match="lacks weights"):
        mm.PretrainedEncoder(tmp_path)
    transformers.ResNetConfig().save_pretrained(tmp_path)
    with pytest.raises(mm.InputError, match="of the type resnet"):
        mm.PretrainedEncoder(tmp_path)


def test_only_the_first_blocks_are_frozen(tiny):
    network = mm.RegionClassifier(mm.PretrainedEncoder(tiny, frozen_blocks=1), in_features=16, blocks=1)
    mm.RegionClassifierLoss()(
        network(torch.rand(2, 5, 1, 14, 14), torch.rand(2, 5, 4)), torch.tensor([0, 1])
    ).backward()
    parts = [network.encoder.embeddings, *network.encoder.blocks]
    assert [any(weights.grad is not None for weights in part.parameters()) for part in parts] == [False, False, True]


def test_regions_are_the_whole_breast_and_then_the_best_boxes():
    image = torch.zeros(1, 100, 100)
    image[:, 60:80, 10:30] = 1
    boxes = [[50, 0, 70, 20, 0.2], [10, 60, 30, 80, 0.9]]
    regions = mm.BreastRegionsd("image", count=4, size=10, margin=0)({"image": image, "boxes": boxes})
    assert regions["image"].mean((1, 2, 3)).tolist() == pytest.approx([0.04, 1, 0, 0], abs=1e-3)
    expected = [[0.5, 0.5, 1, 1], [0.7, 0.2, 0.2, 0.2], [0.1, 0.6, 0.2, 0.2], [0, 0, 0, 0]]
    torch.testing.assert_close(regions["region_boxes"], torch.tensor(expected))


@pytest.mark.parametrize("item", [{"boxes": "[[10, 60, 30, 80]]"}, {}])
def test_true_boxes_never_choose_regions(item):
    with pytest.raises(mm.InputError, match="give the label away"):
        mm.BreastRegionsd("image")({"image": torch.rand(1, 100, 100), **item})
