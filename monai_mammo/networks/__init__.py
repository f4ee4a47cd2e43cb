"""Networks and losses for mammograms. They are plain `torch.nn.Module`s, and fit any MONAI engine or bundle."""
