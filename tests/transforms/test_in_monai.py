"""The transforms in MONAI's loaders, caches and configs."""

import json
import pickle
import shutil
import warnings

import cv2
import monai
import numpy as np
import pytest
import torch
from monai.bundle import ConfigParser
from monai.data import CacheDataset, DataLoader, Dataset, PersistentDataset, decollate_batch, list_data_collate
from monai.transforms import (
    CenterSpatialCropd,
    Compose,
    Invertd,
    LoadImaged,
    RandFlipd,
    Resized,
    SelectItemsd,
    SpatialPadd,
    Zoomd,
)

import monai_mammo as mm
from benchmarks.data import cbis_files
from benchmarks.image_files import write_dicom
from monai_mammo import transforms
from tests.transforms.conftest import overlap

KEYS = ["image", "mask"]


@pytest.fixture
def mixed(case, tmp_path):
    """The same view in several formats, with masks and boxes of uneven length as data lists give them."""
    images = [case.image, write_dicom(tmp_path / "j2k.dcm", case.stored, "JPEG 2000", ViewPosition="MLO")]
    for name, pixels in [("a.png", case.stored), ("b.pgm", case.stored * 16), ("c.jpg", case.stored // 16)]:
        cv2.imwrite(str(tmp_path / name), pixels.astype(np.uint8) if "jpg" in name else pixels)
        images.append(str(tmp_path / name))
    return [
        {"image": image, "mask": json.dumps([case.mask] * (n + 1)), "boxes": json.dumps(case.boxes * n), "label": 1}
        for n, image in enumerate(images)
    ]


@pytest.mark.parametrize("start", [None, "fork", pytest.param("spawn", marks=pytest.mark.slow)])
def test_mixed_formats_collate_and_invert(case, mixed, start):
    pipeline = Compose([mm.PrepareMammogramd(KEYS, 512), mm.Clahed("image")])
    here = pipeline(mixed[0])  # OpenCV's threads are now running, and a fork must survive that
    workers = {"num_workers": 1, "multiprocessing_context": start, "timeout": 120} if start else {}
    (batch,) = DataLoader(Dataset(mixed, pipeline), batch_size=5, **workers)
    assert batch["image"].shape == (5, 1, 512, 512) and batch["image"].meta["view"] == ["", "MLO", "", "", ""]
    assert torch.equal(batch["image"][0], here["image"])
    for item in decollate_batch({**batch, "pred": batch["mask"].clone()}):
        assert overlap(Invertd("pred", pipeline, "image")(item)["pred"], case.view.lesion) == 1


def test_cache_dataset(mixed):
    pipeline = Compose([mm.LoadMammogramd(KEYS), mm.OrientBreastd(KEYS), mm.CropBreastd(KEYS)])
    cached = CacheDataset(mixed, pipeline, num_workers=2, progress=False)
    for item, given in zip(cached, mixed):
        assert torch.equal(item["image"], pipeline(given)["image"])
        assert pipeline.inverse(item)["mask"].shape == (1, 420, 330)


@pytest.mark.parametrize("options", [{}, {"track_meta": True, "weights_only": False}])
def test_persistent_dataset_hits_its_cache_and_holds_no_patient_detail(case, tmp_path, options):
    if options and "track_meta" not in PersistentDataset.__init__.__code__.co_varnames:
        pytest.skip("this MONAI has no track_meta")
    items = [{**case.item, "image": shutil.copy(case.image, tmp_path)}]
    pipeline = Compose([mm.PrepareMammogramd(KEYS, 512), mm.ExtractRoisd("image", new_keys="rois", size=8)])
    first = PersistentDataset(items, pipeline, tmp_path / "cache", **options)[0]
    (tmp_path / "view.dcm").unlink()
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        second = PersistentDataset(items, pipeline, tmp_path / "cache", **options)[0]
    assert all(torch.equal(first[key], second[key]) for key in [*KEYS, "rois", "roi_boxes", "roi_valid"])
    (file,) = (tmp_path / "cache").iterdir()
    assert not any(secret.encode() in file.read_bytes() + pickle.dumps(first) for secret in case.secrets)
    assert overlap(pipeline.inverse(second)["mask"], case.view.lesion) == 1
    assert torch.equal(second["rois"].meta["roi_valid"], first["roi_valid"])


@pytest.mark.filterwarnings("error:Corrupt cache")
@pytest.mark.parametrize("transpose", [False, True])
def test_a_default_persistent_dataset_gives_the_same_in_every_epoch(case, tmp_path, transpose):
    """Our transforms come on both sides of the first random one, and MONAI's put their own records in the cache."""
    items = [{**case.item, "image": write_dicom(tmp_path / "a.dcm", case.stored, ViewPosition="CC")}]
    cached = [mm.LoadMammogramd(KEYS, transpose=transpose), Resized(KEYS, 500, "longest", "nearest-exact")]
    cached += [SpatialPadd(KEYS, 512), CenterSpatialCropd(KEYS, 504), Zoomd(KEYS, 1.0, "nearest")]
    steps = [RandFlipd(KEYS, 1, 0), mm.RemovePectorald("image"), mm.OrientBreastd(KEYS)]
    pipeline = Compose([*cached, *steps, mm.ExtractRoisd("image", new_keys="rois", size=8)])
    dataset = PersistentDataset(items, pipeline, tmp_path / "cache")
    first, second = dataset[0], dataset[0]
    assert all(torch.equal(first[key], second[key]) for key in [*KEYS, "rois", "roi_boxes"])
    for key in ("filename_or_obj", "view", "transposed"):
        assert second["image"].meta[key] == first["image"].meta[key]
    for item in decollate_batch(list_data_collate([first, second])):
        pred = Invertd("pred", pipeline, "image")({**item, "pred": item["mask"].clone()})["pred"][0]
        assert overlap(pred.T if transpose else pred, case.view.lesion) > 0.85


def test_other_peoples_tensors_are_cached_as_ever(case, tmp_path):
    dataset = PersistentDataset([case.item], LoadImaged("mask"), tmp_path)
    dataset[0]
    assert "track_meta" not in vars(dataset) or type(dataset[0]["mask"]) is torch.Tensor


def test_rois_collate_whatever_the_number_of_boxes(mixed):
    steps = [mm.LoadMammogramd("image"), mm.ExtractRoisd("image", size=16), SelectItemsd(["image", "roi_valid"])]
    (batch,) = DataLoader(Dataset(mixed, Compose(steps)), batch_size=5)
    assert batch["image"].shape == (5, 5, 1, 16, 16) and batch["roi_valid"].sum(1).tolist() == [0, 1, 1, 1, 1]
    assert len(decollate_batch(batch)) == 5


@pytest.mark.parametrize("name", [name for name in transforms.__all__ if name not in ("AlignBoxesd", "SaveMaskd")])
def test_each_is_built_from_a_config_and_pickles(case, name):
    keyed = name.endswith("d")
    parser = ConfigParser({"step": {"_target_": f"monai_mammo.{name}", **({"keys": "image"} if keyed else {})}})
    step = parser.get_parsed_content("step")
    image = case.image if "Mammogram" in name else mm.LoadMammogram()(case.image)
    arguments = [{**case.item, "image": image}] if keyed else [image, case.boxes] if "Rois" in name else [image]
    first, second = step(*arguments), pickle.loads(pickle.dumps(step))(*arguments)
    assert torch.equal(*(out["image"] if keyed else out for out in (first, second)))
    if keyed:
        assert type(step)("absent", allow_missing_keys=True)(case.item) == case.item


def test_no_class_or_function_is_named_like_one_of_monais():
    """A config's bare ``_target_`` is looked up in every module whose name starts with monai."""
    locator = monai.bundle.ComponentLocator()
    for name, modules in locator._find_classes_or_functions(locator._find_module_names()).items():
        ours = [module for module in modules if module.startswith(("monai_mammo.imaging", "monai_mammo.transforms"))]
        assert not (ours and any(module.startswith("monai.") for module in modules)), (name, modules)


def test_every_real_image_goes_through_a_loader(data, mias):
    paths = [*(data / "dicom").iterdir(), *(data / "images").iterdir(), *cbis_files(), mias / "all-mias" / "mdb001.pgm"]
    prepare = mm.PrepareMammogramd("image")
    items = [{"image": str(path)} for path in paths if path.name != "jpeg2k_3d.dcm"]
    for batch in DataLoader(Dataset(items, prepare), batch_size=4, num_workers=2):
        for image, path in zip(batch["image"].numpy()[:, 0], batch["image"].meta["filename_or_obj"]):
            assert image.shape == (1024, 1024) and 0 <= image.min() < 0.3 < image.max() <= 1, path
            assert "hologic" in path or image[:, :200].mean() > 2 * image[:, -400:].mean(), path
    with pytest.raises(mm.InputError, match="jpeg2k_3d.dcm.*4 frames"):
        prepare({"image": data / "dicom" / "jpeg2k_3d.dcm"})
