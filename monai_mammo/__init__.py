"""Mammography benchmarks and transforms for MONAI. The public names are listed in ``__init__.pyi``."""

import lazy_loader

__version__ = "0.2.0"

# MONAI's config parser reads every name that dir() lists here. So the module of a public name must import an optional
# package, such as Lightning, only when the name is used.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
