"""Print how well the transforms find the anatomy of real mammograms. `MONAI_MAMMO_DATA` names the data folder."""

from collections.abc import Callable, Iterator
from pathlib import Path

import cv2
import numpy as np
import torch
from tqdm import tqdm

import monai_mammo as mm
from benchmarks.data import cbis_files, data_folder, unpack_mias
from monai_mammo.datasets.mias import parse
from monai_mammo.imaging.io.decoded import ReadOptions, sample
from monai_mammo.imaging.io.load import load_image
from monai_mammo.imaging.polarity import POLARITY_SIZE, is_negative

MASK = ReadOptions(mask=True)
MUSCLE = 255  # in the DDSM labels
OUTSIDE_THE_BREAST = "mdb212"  # its lesion, by the published coordinates

# The side of the chest wall (model-labelled) and the view of the other full views, by the file's stem.
VIEWS = {
    "L MLO": "MG1_J2KI MG1_JPLY sample_C1 sample_D3 1-131 1-281",
    "R MLO": "1-133 1-283",
    "L CC": "ge_essential_a 1_L_CC sample_B3 1-130 1-280",
    "R CC": "ge_essential_b 1_R_CC sample_A1 sample_D1 1-132 1-282",
}


def framed(image: np.ndarray) -> np.ndarray:
    width = max(image.shape) // 100
    return np.pad(image[width:-width, width:-width], width, constant_values=1)


def noisy(image: np.ndarray) -> np.ndarray:
    return 0.1 + 0.8 * image + 0.02 * np.random.default_rng(0).standard_normal(image.shape, np.float32)


def compressed(image: np.ndarray) -> np.ndarray:
    file = cv2.imencode(".jpg", cv2.convertScaleAbs(image, alpha=255), [cv2.IMWRITE_JPEG_QUALITY, 75])[1]
    return np.asarray(cv2.imdecode(file, cv2.IMREAD_GRAYSCALE), np.float32) / 255


# Other scanners and windows. None moves a pixel, so the true masks hold wherever no frame hides them.
CHANGES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "as published": lambda image: image,
    "gamma 0.7": lambda image: image**0.7,
    "gamma 1.5": lambda image: image**1.5,
    "background raised to 0.6": lambda image: 0.6 + 0.4 * image,
    "noise of 2%": noisy,
    "a white frame": framed,
}
DIGITAL_CHANGES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "as published": lambda image: image,
    "gamma 0.5": lambda image: image**0.5,
    "gamma 1.5": lambda image: image**1.5,
    "JPEG of quality 75": compressed,
    "noise of 2%": noisy,
}


def apply(transform: Callable, image: np.ndarray) -> np.ndarray:
    """A transform's result for bare pixels, which name neither side nor view."""
    return transform(torch.from_numpy(image)[None])[0].numpy()


def jaccard(found: np.ndarray, true: np.ndarray) -> float:
    return np.count_nonzero(np.logical_and(found, true)) / np.count_nonzero(np.logical_or(found, true))


def mask_score(transform: Callable, image: np.ndarray, true: np.ndarray, change: Callable) -> float:
    return jaccard(apply(transform, change(image)), true & (change(np.zeros_like(image)) < 1))


def is_flipped(image: np.ndarray) -> bool:
    return not np.array_equal(apply(mm.OrientBreast(), image), image)


def outline_scores(data: Path, change: Callable = CHANGES["as published"]) -> list[float]:
    """The Jaccard index of each mini-MIAS film that has a true outline."""
    films = _films(data)
    return [
        mask_score(mm.BreastMask(), load_image(films[path.stem]), load_image(path) > 0, change)
        for path in sorted((data / "mias" / "breast_masks").glob("*.png"))
    ]


def muscle_scores(data: Path, change: Callable = CHANGES["as published"]) -> list[float]:
    """The Jaccard index of each labelled DDSM film."""
    scores = []
    for path in sorted((data / "pectoral" / "images").glob("*.png")):
        true = np.rint(255 * load_image(data / "pectoral" / "labels" / f"{path.stem}_LI.png")) == MUSCLE
        scores.append(mask_score(mm.PectoralMask(), load_image(path), true, change))
    return scores


def mias_sides(data: Path) -> dict[str, bool]:
    """Whether each film is turned the right way. Odd ones have the chest wall on the right."""
    return {name: is_flipped(load_image(path)) == int(name[3:]) % 2 for name, path in _films(data).items()}


def other_views(data: Path) -> Iterator[tuple[str, np.ndarray, str, str]]:
    """The name, pixels, side and view of each full view outside mini-MIAS and the DDSM labels."""
    paths = {path.stem: path for path in _other_files(data)}
    for kind, names in VIEWS.items():
        side, view = kind.split()
        yield from ((name, load_image(paths[name]), side, view) for name in names.split() if name in paths)


def lesions_kept(data: Path, transform: Callable) -> dict[str, bool]:
    """Whether each lesion centre of mini-MIAS is still in the image after a transform."""
    films, kept = _films(data), {}
    table = next(unpack_mias(data).rglob("Info.txt"))
    for name, findings in parse(table.read_text(), table).items():
        for column, row, _ in (finding.circle for finding in findings if finding.circle):
            if name != OUTSIDE_THE_BREAST:
                image = load_image(films[name])
                image[row, column] = tracer = image[row, column] + 1 / 1024  # no other pixel has this value
                kept[f"{name} at {column}, {row}"] = tracer in apply(transform, image)
    return kept


def digital_views(data: Path) -> dict[str, np.ndarray]:
    return {path.stem: load_image(path) for path in sorted(data.glob("digital/*.png"))}


def breast_lost(image: np.ndarray, change: Callable = CHANGES["as published"]) -> float:
    """The fraction of a digital view's breast that `RemoveArtifacts` erases.

    The breast is the largest connected area that is brighter than 1% in the published image.
    """
    _, pieces, sizes, _ = cv2.connectedComponentsWithStats((image > 0.01).view(np.uint8))
    breast, changed = pieces == 1 + sizes[1:, cv2.CC_STAT_AREA].argmax(), change(image)
    return float(np.mean((apply(mm.RemoveArtifacts(), changed) != changed)[breast]))


def masses_lost(data: Path) -> dict[str, float]:
    """The fraction of the lesion pixels of each CBIS-DDSM film that `RemoveArtifacts` erases."""
    lost = {}
    for path in _mass_films(data):
        image, lesion = load_image(path), load_image(path.with_name(f"{path.stem}_mask.png"), MASK) > 0
        lost[path.stem] = float(np.mean((apply(mm.RemoveArtifacts(), image) != image)[lesion]))
    return lost


def looks_negative(image: np.ndarray) -> bool:
    return is_negative(sample(image, POLARITY_SIZE))


def polarities(data: Path) -> dict[str, np.ndarray]:
    """For each set, one row per image: whether it is taken for a negative, and whether its inverse is."""
    sets = {
        "digital views": data.glob("digital/*.png"),
        "mini-MIAS": _films(data).values(),
        "CBIS-DDSM masses": _mass_films(data),
        "DDSM muscles": data.glob("pectoral/images/*.png"),
        "other images": (path for path in _other_files(data) if path.stem != "jpeg2k_3d"),  # frames of noise
    }
    return {
        name: np.array([(looks_negative(image), looks_negative(1 - image)) for image in map(load_image, paths)])
        for name, paths in sets.items()
    }


def _other_files(data: Path) -> list[Path]:
    return [*data.glob("dicom/*"), *data.glob("images/*"), *cbis_files()]


def _mass_films(data: Path) -> list[Path]:
    return sorted(data.glob("cbis_masses/train/*.jpg"))


def _films(data: Path) -> dict[str, Path]:
    return {path.stem: path for path in sorted(unpack_mias(data).rglob("mdb*.pgm"))}


def print_films(data: Path) -> None:
    print("| films | outline, mean | outline, worst | muscle, mean |\n|---|---|---|---|")
    for name, change in tqdm(CHANGES.items(), leave=False, disable=None):
        outline, muscle = outline_scores(data, change), muscle_scores(data, change)
        tqdm.write(f"| {name} | {np.mean(outline):.3f} | {min(outline):.3f} | {np.mean(muscle):.3f} |")
    print(f"\nJaccard index over {len(outline)} outlines and {len(muscle)} muscles.\n")


def print_digital(data: Path) -> None:
    views = digital_views(data).values()
    print(f"| {len(views)} digital views | lose more than 0.2% | largest loss |\n|---|---|---|")
    for name, change in DIGITAL_CHANGES.items():
        lost = np.array([breast_lost(image, change) for image in views])
        print(f"| {name} | {np.count_nonzero(lost > 0.002)} | {lost.max():.2%} |")
    print()


def print_negatives(data: Path) -> None:
    print("| images | number | wrongly inverted | inverses recognised |\n|---|---|---|---|")
    for name, answers in polarities(data).items():
        print(f"| {name} | {len(answers):,} | {answers[:, 0].sum()} | {answers[:, 1].sum():,} |")
    print()


def print_checks(data: Path) -> None:
    print("| check | passed |\n|---|---|")
    sides, spared = {}, {}
    for name, image, side, view in other_views(data):
        sides[name] = is_flipped(image) == (side == "R")
        if view == "CC":
            spared[name] = not apply(mm.PectoralMask(), image).any()
    checks = {
        "chest-wall side, mini-MIAS": mias_sides(data),
        "chest-wall side, other full views": sides,
        "nothing removed from a CC view that is not named as one": spared,
        "CBIS-DDSM films whose masses `RemoveArtifacts` keeps whole": {
            name: lost == 0 for name, lost in masses_lost(data).items()
        },
        **{
            f"lesion centres kept by `{kind.__name__}`": lesions_kept(data, kind())
            for kind in (mm.CropBreast, mm.RemoveArtifacts, mm.RemovePectoral)
        },
    }
    for check, passed in checks.items():
        missed = "; ".join(name for name in passed if not passed[name])
        print(f"| {check} | {sum(passed.values())} of {len(passed)}{missed and f' (not {missed})'} |")


def main() -> None:
    if not (data := data_folder()):
        raise SystemExit("Set MONAI_MAMMO_DATA to the folder of real data.")
    for print_table in (print_digital, print_films, print_negatives, print_checks):
        print_table(data)


if __name__ == "__main__":
    main()
