"""The bundles, overlays and protocols inside the installed package. Nothing here imports torch."""

from importlib.resources import files
from pathlib import Path

from monai_mammo.errors import InputError, listing, unknown
from monai_mammo.files import write_files


def shipped() -> dict[str, Path]:
    """Everything that can be copied, by name."""
    bundles, configs = (Path(str(files(f"monai_mammo.{name}"))) for name in ("bundles", "configs"))
    return {path.stem: path for path in sorted(bundles.glob("mammo_*")) + sorted(configs.glob("[!_]*/*.*"))}


def copy_out(name: str, folder: Path, keep_existing: bool = False) -> Path:
    """Copy one of them into `folder`, and return the copy. No file is ever replaced.

    If some of its files are there already, `keep_existing` copies the others. Otherwise that is an error.
    """
    sources = shipped()
    if (source := sources.get(Path(name).stem)) is None:
        raise unknown("bundle, overlay or protocol", name, sources)
    paths = [source] if source.is_file() else [source / "LICENSE", *source.glob("configs/*"), *source.glob("docs/*")]
    copies = {folder / path.relative_to(source.parent): path.read_bytes() for path in sorted(paths)}
    taken = [path for path in copies if path.exists() or path.is_symlink()]
    if taken and not keep_existing:
        raise InputError(f"nothing was copied, since these exist: {listing(taken, 3)}. Choose another folder.")
    write_files({path: content for path, content in copies.items() if path not in taken})
    return folder / source.name
