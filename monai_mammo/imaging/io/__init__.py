"""From files to pixels: decoding, the grayscale stage, and masks."""
