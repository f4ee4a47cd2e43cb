"""Converting a data set once to prepared PNG files and a manifest, for `monai-mammo prepare`."""
