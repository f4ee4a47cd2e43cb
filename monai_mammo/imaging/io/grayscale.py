"""DICOM's grayscale stage (PS3.3 C.11): padding, modality, VOI and polarity, folded into one look-up table."""

import math
import warnings

import cv2
import numpy as np
from scipy.special import expit

from monai_mammo.errors import InputError, MammoWarning
from monai_mammo.imaging.io.decoded import ReadOptions, sample
from monai_mammo.imaging.io.tags import Tags, damaged

SKIP_VOI = 'Load it with voi="none" or voi="minmax", or export it again.'
BLANK = 1e-3  # a gray level this near to black or white shows nothing


def dicom_table(
    tags: Tags, pixels: np.ndarray, bits: int, shift: int, options: ReadOptions, name: str
) -> tuple[np.ndarray, str]:
    """The table over every value of `pixels`' type, and the VOI that it applies, in words.

    A stored value is `bits` wide and starts at bit `shift`. The table ignores the bits around it.
    """
    signed = tags.word("PixelRepresentation", 0) == 1
    stored = np.arange(1 << bits, dtype=np.float64)
    if signed:
        stored[1 << (bits - 1) :] -= 1 << bits
    padding = _padding(tags, stored, signed)
    values, ends = _modality(tags, stored, signed)
    if options.voi == "minmax":
        shown, voi = stretch(values, values[_present(pixels, bits, shift) & ~padding]), "minmax"
    else:
        shown, voi = _voi(tags, values, ends, options)
        # A small sample clears nearly every file, so all pixels are seldom counted.
        if voi != "none" and not _shows(shown, padding, (sample(pixels, 32) >> shift) & ((1 << bits) - 1)):
            _check_not_blank(shown, padding, np.flatnonzero(_present(pixels, bits, shift) & ~padding), voi)
    if _inverted(tags, name) != bool(options.invert):
        shown = 1 - shown
    shown[padding] = 0
    table = np.repeat(shown.astype(np.float32), 1 << shift)
    return np.tile(table, (1 << 8 * pixels.itemsize) // len(table)), voi


def stretch(values: np.ndarray, span: np.ndarray) -> np.ndarray:
    """`values` scaled so that the least of `span` is 0 and its greatest is 1; black if they are the same."""
    if not span.size or span.min() == span.max():
        return np.zeros(values.shape)
    return np.clip((values - span.min()) / (span.max() - span.min()), 0, 1)


def _present(pixels: np.ndarray, bits: int, shift: int) -> np.ndarray:
    """For every stored value, whether it occurs."""
    count = 1 << 8 * pixels.itemsize
    occurs = cv2.calcHist([pixels], [0], None, [count], [0, count]) > 0
    return np.asarray(occurs.reshape(-1, 1 << bits, 1 << shift).any(axis=(0, 2)))


def _shows(shown: np.ndarray, padding: np.ndarray, stored: np.ndarray) -> bool:
    """Whether any of these stored values is shown as a gray between black and white."""
    return bool(((np.abs(shown[stored] - 0.5) < 0.5 - BLANK) & ~padding[stored]).any())


def _check_not_blank(shown: np.ndarray, padding: np.ndarray, stored: np.ndarray, voi: str) -> None:
    """Refuse a VOI that turns the `stored` values of an image into one colour, or into a silhouette."""
    if len(stored) < 2 or _shows(shown, padding, stored):
        return
    is_threshold = not _shows(shown, padding, np.arange(len(shown)))
    if np.ptp(shown[stored]) <= BLANK or (len(stored) > 16 and not is_threshold):
        raise InputError(f"its VOI ({voi}) misses every pixel, so no tissue would show. {SKIP_VOI}")


def _padding(tags: Tags, stored: np.ndarray, signed: bool) -> np.ndarray:
    value, limit = tags.words("PixelPaddingValue")[:1], tags.words("PixelPaddingRangeLimit")[:1]
    if not len(value):
        return np.zeros(stored.shape, bool)
    ends = np.concatenate([value, limit]).astype(np.int16 if signed else np.uint16)
    return (stored >= ends.min()) & (stored <= ends.max())


def _modality(tags: Tags, stored: np.ndarray, signed: bool) -> tuple[np.ndarray, np.ndarray]:
    """The modality values, and the two ends of their possible range."""
    if tables := tags.items("ModalityLUTSequence"):
        values, top = _look_up(tables[0], stored, signed, "Export the image again.")
        return values, np.array([0, top])
    slope, intercept = [*tags.numbers("RescaleSlope"), 1.0][0], [*tags.numbers("RescaleIntercept"), 0.0][0]
    if not (1e-30 < abs(slope) < 1e30 and abs(intercept) < 1e30):
        raise damaged("RescaleSlope or RescaleIntercept")
    values = stored * slope + intercept
    return values, np.array([values.min(), values.max()])


def _voi(tags: Tags, values: np.ndarray, ends: np.ndarray, options: ReadOptions) -> tuple[np.ndarray, str]:
    kind, index = options.voi, options.voi_index
    tables, centres = tags.items("VOILUTSequence"), tags.numbers("WindowCenter")
    if kind == "auto":
        kind = "table" if tables else "window" if centres else "none"
    if kind == "none":
        return stretch(values, ends), "none"
    if index >= len(tables if kind == "table" else centres):
        raise InputError(
            f"VOI {kind} {index} was asked for, but it has {len(tables)} tables and {len(centres)} windows, "
            'counted from 0. Choose one of those, or voi="auto".'
        )
    if kind == "table":
        shown, top = _look_up(tables[index], values, bool(ends[0] < 0), SKIP_VOI)
        if (peak := int(shown.max())) <= top >> 2:  # some tables declare 16 bits and hold 12
            top = min(top, (1 << max(8, peak.bit_length())) - 1)
        return shown / top, f"table {index}"
    centre, width = centres[index], [*tags.numbers("WindowWidth")[index:], math.nan][0]
    function = tags.text("VOILUTFunction") or "LINEAR"
    return _window(values, centre, width, function), f"window {index}: {function}, centre {centre:g}, width {width:g}"


def _window(x: np.ndarray, centre: float, width: float, function: str) -> np.ndarray:
    if function not in ("LINEAR", "LINEAR_EXACT", "SIGMOID"):
        raise damaged("VOILUTFunction", SKIP_VOI)
    if not (abs(centre) < 1e30 and (1 if function == "LINEAR" else 1e-30) <= width < 1e30):
        raise damaged("WindowCenter or WindowWidth", SKIP_VOI)
    if function == "SIGMOID":
        return expit(4 * (x - centre) / width)
    if function == "LINEAR":
        centre, width = centre - 0.5, width - 1
    return np.clip((x - centre) / width + 0.5, 0, 1) if width else (x > centre).astype(np.float64)


def _look_up(item: Tags, x: np.ndarray, signed_input: bool, fix: str) -> tuple[np.ndarray, int]:
    """`x` through a modality or VOI table, and the greatest value that the table could hold."""
    element, descriptor = item.element("LUTDescriptor"), item.words("LUTDescriptor").tolist()
    if element is None or len(descriptor) != 3 or not 1 <= descriptor[2] <= 16:
        raise damaged("LUTDescriptor", fix)
    count, first, top = descriptor[0] or 1 << 16, descriptor[1], (1 << descriptor[2]) - 1
    if first >= 1 << 15 and (signed_input or element.vr == "SS"):
        first -= 1 << 16
    entries = item.words("LUTData")
    if top <= 255 and len(entries) < count:  # two entries to a word, the first in its low byte
        entries = entries.astype("<u2").view(np.uint8)
    if len(entries) < count or entries[:count].max() > top:
        raise damaged("LUTData", fix)
    return entries[np.clip(np.rint(x) - first, 0, count - 1).astype(np.intp)].astype(np.float64), top


def _inverted(tags: Tags, name: str) -> bool:
    """MONOCHROME1 and the shape INVERSE state the same inversion, so it is made once."""
    inverted = tags.text("PhotometricInterpretation") == "MONOCHROME1"
    if tags.text("PresentationLUTShape") == ("IDENTITY" if inverted else "INVERSE"):
        warnings.warn(
            f"{name}: PhotometricInterpretation and PresentationLUTShape disagree on whether it is a negative. "
            "PhotometricInterpretation was followed; check the result with `monai-mammo preview`.",
            MammoWarning,
            stacklevel=2,
        )
    return inverted
