"""Mammography benchmarks and transforms for MONAI. The public names are listed in `__init__.pyi`."""

import lazy_loader

__version__ = "0.2.0"

# MONAI's config parser reads every name that dir() lists here, for any config. So the module of a public name imports
# an optional package, such as Lightning, only when the name is used.
_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    try:
        return _load(name)
    except ImportError as error:
        # The parser passes over this kind of error only. A broken OpenCV must not stop configs that never use it.
        raise ModuleNotFoundError(f"monai_mammo.{name} cannot be imported: {error}", name=error.name) from error
