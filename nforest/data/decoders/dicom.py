"""DICOM, as X-ray machines and scanners write it."""

import functools
from typing import Any, BinaryIO

from ...extras import require_extra
from ...runtime.records import Array
from .photo import Photo, inverted


def opened(file: BinaryIO) -> Photo:
    require_extra("photos", "pydicom")
    import pydicom

    tags = pydicom.dcmread(file, stop_before_pixels=True)
    if "Rows" not in tags:
        raise OSError("it is a DICOM file with no picture")
    milliseconds = tags.get("FrameTime")
    return Photo(
        (int(tags.Rows), int(tags.Columns)),
        functools.partial(_frame, file, tags),
        pages=int(tags.get("NumberOfFrames") or 1),
        pixel_bytes=6 * int(tags.get("SamplesPerPixel") or 1),
        spacing=_spacing(tags),
        rate=1000 / float(milliseconds) if milliseconds else None,
    )


def _spacing(tags: Any) -> tuple[float, float] | None:
    """In the patient where that is known, and otherwise at the detector."""
    shared = tags.get("SharedFunctionalGroupsSequence") or [{}]
    measures = (shared[0].get("PixelMeasuresSequence") or [{}])[0]
    spacing = (
        tags.get("PixelSpacing") or measures.get("PixelSpacing") or tags.get("ImagerPixelSpacing")
    )
    if not hasattr(spacing, "__len__") or len(spacing) != 2 or not all(spacing):
        return None
    return float(spacing[0]), float(spacing[1])


def _frame(file: BinaryIO, tags: Any, index: int) -> Array:
    from pydicom.pixels import apply_color_lut, pixel_array

    file.seek(0)
    pixels: Array = pixel_array(file, index=index)
    if tags.PhotometricInterpretation == "PALETTE COLOR":
        return apply_color_lut(pixels, tags)[..., :3]
    zero_is_white = tags.PhotometricInterpretation == "MONOCHROME1"
    descending = float(tags.get("RescaleSlope") or 1) < 0
    return inverted(pixels, tags.BitsStored) if zero_is_white != descending else pixels
