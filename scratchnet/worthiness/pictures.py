"""Image files as small squares of pixels."""

import os
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, UInt8

from scratchnet.data.files.reading import note_input
from scratchnet.messages import warn
from scratchnet.progress import track

MAX_PIXELS = 50_000_000
_FORMATS = ("JPEG", "PNG", "GIF", "WEBP", "BMP", "TIFF")  # some others run an outside program
_SAMPLE_FORMAT = 339  # TIFF's tag for unsigned, signed or floating-point samples


class Pictures(NamedTuple):
    pixels: UInt8[np.ndarray, "rows size size 3"]
    shown: Bool[np.ndarray, " rows"]


def exists(path: Path | None) -> bool:
    return path is not None and os.path.isfile(path)  # noqa: PTH113 - `is_file` fails on long names


def read_pictures(paths: Sequence[Path | None], size: int) -> Pictures:
    """A picture that is missing or can't be read is not `shown`, with a warning."""
    pixels, shown = np.zeros((len(paths), size, size, 3), np.uint8), np.zeros(len(paths), bool)
    found = list(map(exists, paths))
    for row, path in enumerate(track(paths, "Reading pictures")):
        try:
            if path and found[row]:
                note_input(path)
                pixels[row], shown[row] = _read(path, size), True
        except Exception as error:  # Pillow's decoders raise errors of many kinds
            warn(f"{path} can't be used as a picture ({error}), so its row is judged without.")
    if missing := found.count(False):
        lost = [path for path, there in zip(paths, found, strict=True) if path and not there]
        hint = f" Not found: {lost[0]}. --image-folder says where they are." if lost else ""
        warn(
            f"{missing:,} of {len(paths):,} rows have no picture, and are judged without one.{hint}"
        )
    return Pictures(pixels, shown)


def _read(path: Path, size: int) -> UInt8[np.ndarray, "size size 3"]:
    from PIL import Image, ImageOps

    with warnings.catch_warnings(action="ignore"), Image.open(path, formats=_FORMATS) as file:
        if file.width * file.height > MAX_PIXELS:
            raise ValueError(f"{file.width} x {file.height} is over {MAX_PIXELS:,} pixels")
        file.draft(None, (2 * size, 2 * size))  # a JPEG then decodes several times faster
        image = ImageOps.exif_transpose(file)
        if image.mode[0] in "IF":  # converting would clip, not scale
            is_unsigned = getattr(file, "tag_v2", {}).get(_SAMPLE_FORMAT, (1,))[0] == 1
            image = Image.fromarray(_as_bytes(np.asarray(image), is_unsigned))
        small = image.convert("RGBA").resize((size, size))
    return np.asarray(Image.alpha_composite(Image.new("RGBA", small.size, "white"), small))[..., :3]


def _as_bytes(values: np.ndarray, is_unsigned: bool) -> UInt8[np.ndarray, "height width"]:
    """Grey levels of 16 or 32 bits. A 32-bit file doesn't say what white is, so that is the
    first of the usual ranges that holds every value."""
    if values.dtype.itemsize == 2:
        return (values >> 8).astype(np.uint8)
    if values.dtype.kind == "i" and is_unsigned:  # Pillow reads those as signed
        values = values.view(np.uint32)
    if not np.isfinite(values).all():
        raise ValueError("a pixel is NaN or infinite")
    levels = values.astype(np.float64) - min(float(values.min()), 0)
    ranges = (1, 2**8 - 1, 2**16 - 1, 2**32 - 1 if is_unsigned else 2**31 - 1, levels.max())
    white = next(top for top in ranges if top >= levels.max())
    return (levels * (255 / white)).round().astype(np.uint8)
