"""Cropping, flipping and resizing, with masks and boxes kept in step."""
