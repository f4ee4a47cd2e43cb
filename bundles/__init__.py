"""MONAI bundles, installed as `monai_mammo.bundles`."""
