"""Protocols and bundle overlays, installed as `monai_mammo.configs`."""
