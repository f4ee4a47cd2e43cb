"""Models with many classes, views, heads or patches, and boundary distances, in each way in."""

import inspect

import numpy as np
import pytest
import torch
from monai.data import DataLoader, MetaTensor
from monai.handlers import MetricsSaver
from monai.metrics import compute_average_surface_distance, compute_hausdorff_distance, compute_surface_dice
from monai.transforms import Activationsd, AsDiscreted, Compose, Lambdad, Resize, ToNumpyd
from pytest import approx
from sklearn import metrics

import monai_mammo as mm
from tests.handlers.loops import Function, blobs, by_hand, evaluator, items, mean_jaccard, run, score

RNG = np.random.default_rng(0)
VIEWS = ("L-CC", "R-CC", "L-MLO", "R-MLO")
CLASSES = np.arange(48) % 4
FOUR = torch.from_numpy(RNG.normal(size=(48, 4)) + 1.5 * np.eye(4)[CLASSES])
BREASTS = torch.from_numpy((RNG.random((24, 2)) < 0.4).astype(int))
PER_VIEW = torch.from_numpy(RNG.normal(size=(24, 4))) + 2 * BREASTS.repeat(1, 2) - 1
NOISE = torch.from_numpy(RNG.normal(size=(24, 4)))
KAPPA = metrics.cohen_kappa_score(CLASSES, FOUR.argmax(1), weights="quadratic")
VIEW_AUC = metrics.roc_auc_score(BREASTS.repeat(1, 2).flatten(), PER_VIEW.flatten())
BREAST_AUC = metrics.roc_auc_score(BREASTS.flatten(), PER_VIEW[:, :2].flatten())


def every_way(outputs, labels, measure, postprocessing=None, ids=None, **options):
    """One measure from the handler, a single metric on an engine and by hand, and MammoMetric."""
    data, found = items(outputs, labels, **ids or {}), []
    for decollate in (True, False) if postprocessing is None else (True,):
        key = {"key": mm.MammoMeasure(measure, **options)}
        benchmark = mm.MammoBenchmark(measures=measure, verbose=False, **options)
        loop = {"postprocessing": postprocessing, "decollate": decollate, "batch_size": 5}
        published = run(data, benchmark, key_val_metric=key, metric_cmp_fn=better(measure), **loop)
        found += [published["key"], published[f"custom_{measure}"]]
    if postprocessing is None:
        single, whole = mm.MammoMeasure(measure, **options), mm.MammoMetric(measures=measure, **options)
        for batch in DataLoader(data, batch_size=4):
            single(batch["image"], batch["label"], batch)
            whole(batch["image"], batch["label"], batch)
        found += [single.aggregate().item(), whole.aggregate()[measure]]
    assert found == approx(found[:1] * len(found))
    return found[0]


def better(measure):
    return (lambda new, best: new < best) if measure in ("hd95", "assd") else (lambda new, best: new > best)


@pytest.mark.parametrize("labels", [CLASSES.tolist(), torch.eye(4)[CLASSES], np.eye(4, dtype=int)[CLASSES].tolist()])
def test_four_classes_with_any_form_of_label(labels):
    assert every_way(FOUR, labels, "kappa_quadratic") == approx(KAPPA)


@pytest.mark.parametrize(
    ("steps", "activation"),
    [
        ([Activationsd("pred", softmax=True)], "softmax"),
        ([AsDiscreted("pred", argmax=True, to_onehot=4)], "softmax"),
        ([Activationsd("pred", softmax=True), AsDiscreted("pred", argmax=True)], "softmax"),
        ([Activationsd("pred", sigmoid=True)], "sigmoid"),
        ([Activationsd("pred", sigmoid=True), AsDiscreted("pred", threshold=0.5)], "sigmoid"),
    ],
)
def test_four_classes_after_postprocessing(steps, activation):
    result = score(items(FOUR, CLASSES), loop={"postprocessing": Compose(steps)})
    shares = FOUR.softmax(1) if activation == "softmax" else FOUR.sigmoid()
    assert result.metrics()["multiclass_kappa_quadratic"] == approx(KAPPA)
    assert result["auc_macro"] == approx(metrics.roc_auc_score(np.eye(4)[CLASSES], shares))


def test_predicted_classes_alone_and_labels_as_letters():
    assert by_hand(FOUR.argmax(1), CLASSES, "density", batch_size=1)["kappa_quadratic"] == approx(KAPPA)
    assert by_hand(FOUR.argmax(1), CLASSES)["kappa_quadratic"] == approx(KAPPA)
    assert score(items(FOUR, ["ABCD"[n] for n in CLASSES]), "density")["kappa_quadratic"] == approx(KAPPA)


def test_a_class_out_of_range_is_named():
    with pytest.raises(mm.InputError, match="'b'.*label is 4"):
        score(items(FOUR[:2], [0, 4], image_id=["a", "b"]))


@pytest.mark.parametrize(
    ("outputs", "labels", "options", "auc"),
    [
        (PER_VIEW[:, :2], BREASTS, {"views": ("L", "R")}, BREAST_AUC),
        (PER_VIEW, BREASTS.repeat(1, 2), {"views": VIEWS}, VIEW_AUC),
        (PER_VIEW, BREASTS, {"views": VIEWS}, VIEW_AUC),
        (PER_VIEW, BREASTS.tolist(), {"views": VIEWS}, VIEW_AUC),
        (torch.stack([NOISE, NOISE + PER_VIEW], 2), BREASTS, {"views": VIEWS}, VIEW_AUC),
        (torch.stack([NOISE, PER_VIEW], 2), BREASTS, {"views": VIEWS, "channel": 1}, VIEW_AUC),
        (
            torch.stack([NOISE, PER_VIEW], 2)[:, :2],
            torch.stack([1 - BREASTS.flip(0), BREASTS], 2),
            {"views": ("left", "right"), "channel": 1},
            BREAST_AUC,
        ),
        (
            torch.cat([NOISE[:, :2], PER_VIEW[:, :2]], 1),
            torch.cat([0 * BREASTS, BREASTS], 1),
            {"views": (None, None, "L", "R")},
            BREAST_AUC,
        ),
        (
            PER_VIEW.reshape(-1, 2),
            BREASTS.repeat(2, 1).reshape(2, 24, 2).transpose(0, 1).reshape(-1, 2),
            {"channel": 0},
            None,
        ),
    ],
)
def test_views_and_heads(outputs, labels, options, auc):
    auc = auc or metrics.roc_auc_score(labels[:, 0], outputs[:, 0])
    assert every_way(outputs, labels, "auc", **options) == approx(auc)
    if outputs.ndim == 2 or "channel" in options:
        steps = Compose([Activationsd("pred", sigmoid=True), AsDiscreted("pred", threshold=0.5)])
    else:
        steps = Compose([Activationsd("pred", softmax=True, dim=1), AsDiscreted("pred", argmax=True, dim=1)])
    assert every_way(outputs, labels, "auc", steps, **options) == approx(auc)


def test_views_keep_their_patient_and_pool_to_breasts():
    ids = {"patient_id": np.arange(24) // 2, "image_id": [f"e{n}" for n in range(24)], "site": list("AB" * 12)}
    result = score(items(PER_VIEW, BREASTS, **ids), views=VIEWS, by="site,view", bootstrap=20)
    assert (result.counts["images"], result.counts["patients"]) == (96, 12)
    assert result.subgroups["view"]["CC"]["auc"] == approx(BREAST_AUC)
    assert list(result.columns()["image_id"][:2]) == ["e0_L-CC", "e0_R-CC"]
    pooled = metrics.roc_auc_score(BREASTS.flatten(), PER_VIEW.sigmoid().reshape(24, 2, 2).mean(1).flatten())
    assert every_way(PER_VIEW, BREASTS, "auc", ids=ids, views=VIEWS, level="breast") == approx(pooled)


@pytest.mark.parametrize("decollate", [True, False])
def test_an_id_for_each_view(decollate):
    names = [[f"{exam}{view}" for view in "abcd"] for exam in range(24)]
    result = score(items(PER_VIEW, BREASTS, image_id=names), views=VIEWS, loop={"decollate": decollate})
    assert list(result.columns()["image_id"]) == [name for exam in names for name in exam]


def test_one_key_for_each_breast():
    network = Function(lambda x: {"left": x[:, :1], "right": x[:, 1:2], "benign": x[:, 2:]})
    data = items(PER_VIEW, [0] * 24, left_cancer=BREASTS[:, 0], right_cancer=BREASTS[:, 1])
    keys = {"pred_key": ["pred.left", "pred.right"], "label_key": ["left_cancer", "right_cancer"]}
    assert score(data, views=("L", "R"), loop={"network": network}, **keys)["auc"] == approx(BREAST_AUC)


@pytest.mark.parametrize(
    ("outputs", "labels", "views", "message"),
    [
        (PER_VIEW[:, :3], BREASTS, VIEWS, r"'e0'.*shape \(3,\).*views names 4"),
        (PER_VIEW, BREASTS[:, 0], VIEWS, "'e0'.*label.*one for each breast"),
        (PER_VIEW, BREASTS, ("CC", "MLO"), "start with the side"),
    ],
)
def test_an_axis_that_does_not_fit_the_views_is_named(outputs, labels, views, message):
    with pytest.raises(mm.InputError, match=message):
        score(items(outputs, labels, image_id=[f"e{n}" for n in range(24)]), views=views)


@pytest.mark.parametrize("pooling", ["max", "mean"])
def test_patches_in_any_order(pooling):
    order = np.random.default_rng(1).permutation(96)
    image, labels = np.arange(24).repeat(4)[order], BREASTS.repeat(1, 2)
    pooled = PER_VIEW.amax(1) if pooling == "max" else PER_VIEW.sigmoid().mean(1)
    patches = PER_VIEW.reshape(-1, 1)[order], labels.flatten()[order]
    found = every_way(*patches, "auc", ids={"image_id": image}, patch_pooling=pooling)
    assert found == approx(metrics.roc_auc_score(labels.amax(1), pooled))


@pytest.mark.parametrize(
    "steps",
    [
        [Activationsd("pred", sigmoid=True), AsDiscreted("pred", threshold=0.3)],
        [AsDiscreted("pred", threshold=np.log(3 / 7).item())],
    ],
)
def test_the_loops_threshold_applies_to_the_mean_of_patches_or_views(steps):
    data = items(PER_VIEW.reshape(-1, 1), BREASTS.repeat(1, 2).flatten(), image_id=np.arange(96) // 4)
    loop = {"postprocessing": Compose(steps)}
    for result in (
        score(data, patch_pooling="mean", loop=loop),
        score(items(PER_VIEW, BREASTS), views=VIEWS, level="exam", loop=loop),
    ):
        assert result["f1"] == approx(metrics.f1_score(BREASTS.amax(1), PER_VIEW.sigmoid().mean(1) >= 0.3))


def test_patches_of_masks_add_up_to_their_image():
    logits, truth = blobs()
    halves = [torch.cat(each.split(12, 2)) for each in (logits, truth)]
    result = score(items(*halves, image_id=np.arange(12) % 6), patch_pooling="max")
    assert result["jaccard"] == approx(mean_jaccard(logits >= 0, truth))


def test_one_head_of_a_multi_label_segmenter():
    logits, truth = blobs()
    both = torch.cat([9 + 0 * logits, logits], 1), torch.cat([1 + 0 * truth, truth], 1)
    assert every_way(*both, "jaccard", channel=1) == approx(mean_jaccard(logits >= 0, truth))


def test_several_heads_side_by_side(capsys):
    cancer = CLASSES > 1
    network = Function(lambda x: {"cancer": x[:, 3:], "density": x, "birads": x[:, [0, 1, 2, 3, 3]]})
    published = run(
        items(FOUR, cancer, density=CLASSES, birads=CLASSES),
        mm.MammoBenchmark(pred_key="pred.cancer"),
        mm.MammoBenchmark("density", pred_key="pred.density", label_key="density"),
        mm.MammoBenchmark("birads", pred_key="pred.birads", label_key="birads", prefix="second_"),
        network=network,
    )
    assert published["sanghvi2026_auc"] == approx(metrics.roc_auc_score(cancer, FOUR[:, 3]))
    assert published["density_kappa_quadratic"] == published["second_birads_kappa_quadratic"] == approx(KAPPA)
    assert "[second, epoch 1]" in capsys.readouterr().out


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("spacing", [None, (0.1, 0.25)])
def test_boundaries_are_monais_in_mm_by_the_true_masks_affine(spacing):
    logits, truth = blobs()
    pair = (logits >= 0).float(), truth
    given = {"include_background": True, "spacing": spacing}
    theirs = {
        "hd95": compute_hausdorff_distance(*pair, percentile=95, **given),
        "assd": compute_average_surface_distance(*pair, symmetric=True, **given),
        "surface_dice_1": compute_surface_dice(*pair, [1], **given),
    }
    masks = [MetaTensor(mask, affine=torch.diag(torch.tensor([*(spacing or (1, 1)), 1, 1]))) for mask in truth]
    for measure, values in theirs.items():
        assert every_way(logits, masks, measure) == approx(values.mean().item(), rel=1e-5)
    for steps in (None, ToNumpyd(["pred", "label"]), Lambdad("label", lambda mask: mask.as_tensor())):
        assert ("mm" in str(score(items(logits, masks), measures="hd95", loop={"postprocessing": steps}))) == bool(
            spacing
        )


def test_resizing_a_picture_gives_it_no_pixel_size():
    logits, truth = blobs()
    large = [MetaTensor(mask.repeat(1, 2, 2), meta={"original_affine": np.eye(4)}) for mask in truth]
    assert "mm" not in str(score(items(logits, list(map(Resize((24, 24), mode="nearest"), large))), measures="hd95"))


def test_metrics_saver_gets_a_row_for_each_image(tmp_path):
    logits, truth = blobs()
    saver = MetricsSaver(
        str(tmp_path), metric_details="*", batch_transform=lambda b: [{"filename_or_obj": i["name"]} for i in b]
    )
    key = {"val_iou": mm.JaccardIndex()}
    evaluator(items(logits, truth, name=list("abcdef")), saver, mm.MammoBenchmark(), key_val_metric=key).run()
    each = {name: mean_jaccard(a[None] >= 0, b[None]) for name, a, b in zip("abcdef", logits, truth)}
    for name in ("val_iou", "yaqub2023_jaccard", "mammo_jaccard"):
        rows = [line.split(",") for line in (tmp_path / f"{name}_raw.csv").read_text().split()[1:]]
        assert {row[0]: float(row[1]) for row in rows} == approx(each, abs=1e-4)


@pytest.mark.parametrize("name", ["MammoBenchmark", "MammoMetric", "MammoCallback", "MCC", "MammoMeasure", "BoxMAP"])
def test_every_option_is_in_the_signature_and_the_docstring(name):
    public = getattr(mm, name)
    parameters = inspect.signature(public).parameters
    assert {"views", "channel", "patch_pooling", "ignore_label", "activation", "timeout"} <= parameters.keys()
    for parameter in parameters.values():
        assert parameter.kind != parameter.VAR_KEYWORD and parameter.annotation is not parameter.empty
        assert f"    {parameter.name}: " in public.__doc__


def test_rows_that_are_breasts_are_called_breasts():
    def printed(outputs, views):
        return str(by_hand(outputs, BREASTS, views=views))

    assert f"Cases: {BREASTS.numel()} breasts" in printed(PER_VIEW[:, :2], ("L", "R"))
    assert f"Cases: {2 * BREASTS.numel()} images" in printed(PER_VIEW, VIEWS)
