"""Print how well the transforms find the anatomy of real mammograms. ``MONAI_MAMMO_DATA`` names the data folder."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import torch
from tqdm import tqdm

import monai_mammo as mm
from benchmarks.data import cbis_files, data_folder, unpack_mias
from monai_mammo.datasets.mias import parse
from monai_mammo.imaging.io.load import load_image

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


# Other scanners and windows. None moves a pixel, so the true masks hold wherever no frame hides them.
CHANGES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "as published": lambda image: image,
    "gamma 0.7": lambda image: image**0.7,
    "gamma 1.5": lambda image: image**1.5,
    "background raised to 0.6": lambda image: 0.6 + 0.4 * image,
    "noise of 2%": noisy,
    "a white frame": framed,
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
    paths = {path.stem: path for path in (*data.glob("dicom/*"), *data.glob("images/*"), *cbis_files())}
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


def _films(data: Path) -> dict[str, Path]:
    return {path.stem: path for path in sorted(unpack_mias(data).rglob("mdb*.pgm"))}


def main() -> None:
    if not (data := data_folder()):
        raise SystemExit("Set MONAI_MAMMO_DATA to the folder of real data.")
    print("| films | outline, mean | outline, worst | muscle, mean |\n|---|---|---|---|")
    for name, change in tqdm(CHANGES.items(), leave=False, disable=None):
        outline, muscle = outline_scores(data, change), muscle_scores(data, change)
        tqdm.write(f"| {name} | {np.mean(outline):.3f} | {min(outline):.3f} | {np.mean(muscle):.3f} |")
    print(f"\nJaccard index over {len(outline)} outlines and {len(muscle)} muscles.\n\n| check | passed |\n|---|---|")

    sides, spared = {}, {}
    for name, image, side, view in other_views(data):
        sides[name] = is_flipped(image) == (side == "R")
        if view == "CC":
            spared[name] = not apply(mm.PectoralMask(), image).any()
    checks = {
        "chest-wall side, mini-MIAS": mias_sides(data),
        "chest-wall side, other full views": sides,
        "nothing removed from a CC view that is not named as one": spared,
        **{
            f"lesion centres kept by `{kind.__name__}`": lesions_kept(data, kind())
            for kind in (mm.CropBreast, mm.RemoveArtifacts, mm.RemovePectoral)
        },
    }
    for check, passed in checks.items():
        missed = "; ".join(name for name in passed if not passed[name])
        print(f"| {check} | {sum(passed.values())} of {len(passed)}{missed and f' (not {missed})'} |")


if __name__ == "__main__":
    main()
