"""Image files, decoded into one array."""

import warnings
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps

from dflnet.data._folders import FORMATS, relative
from dflnet.data._labelled import MAX_BYTES
from dflnet.errors import InputError, SettingError
from dflnet.progress import Progress

MAX_PIXELS = 160_000_000
QUARTER_TURNS = (5, 6, 7, 8)  # EXIF orientations


@dataclass(frozen=True)
class ImageHeader:
    size: tuple[int, int]
    """Width and height, once upright."""
    grey: bool


def read_images(
    root: Path, files: list[Path], side: int | None, notes: list[str], progress: Progress
) -> np.ndarray:
    """uint8, (count, channels, height, width): in colour if any image is, and of the commonest size."""
    headers = _for_each(root, files, "Measuring images", progress, lambda _, image: _header(image))
    size = (side, side) if side else Counter(header.size for header in headers).most_common(1)[0][0]
    grey = [file for file, header in zip(files, headers, strict=True) if header.grey]
    channels = 1 if len(grey) == len(files) else 3
    if grey and channels == 3:
        notes.append(f"Grey images among coloured ones are read as colour: {relative(root, grey)}.")
    resized = [file for file, header in zip(files, headers, strict=True) if header.size != size]
    if resized and not side:
        notes.append(f"Resized to the commonest size, {size[0]}×{size[1]}: {relative(root, resized)}.")
    if (needed := len(files) * channels * size[0] * size[1]) > MAX_BYTES:
        raise SettingError(
            "size",
            f"{len(files):,} images of {size[0]}×{size[1]} take {needed:,} bytes, and the limit is "
            f"{MAX_BYTES:,}. Set a smaller size, such as 64.",
        )
    images = np.empty((len(files), channels, size[1], size[0]), np.uint8)

    def store(row: int, image: Image.Image) -> None:
        image = _opaque(ImageOps.exif_transpose(image)).convert("L" if channels == 1 else "RGB")
        images[row] = np.atleast_3d(np.asarray(image.resize(size, Image.Resampling.BILINEAR))).transpose(
            2, 0, 1
        )

    _for_each(root, files, "Reading images", progress, store)
    return images


def _for_each[T](
    root: Path, files: list[Path], task: str, progress: Progress, use: Callable[[int, Image.Image], T]
) -> list[T]:
    """Goes on past an unreadable image, so that one message can name them all."""
    results, failures = [], {}
    with warnings.catch_warnings(action="ignore"):  # Pillow's, about metadata and large images
        for row, file in enumerate(files):
            if row % 256 == 0:
                progress(task, row, len(files))
            try:
                if not file.is_file():
                    raise OSError("not a file")
                with Image.open(file, formats=list(FORMATS)) as image:
                    results.append(use(row, image))
            except Exception as error:  # Pillow's decoders report damage by many types of error
                failures[file] = error
    if failures:
        raise InputError(
            f"cannot read {relative(root, list(failures))} ({next(iter(failures.values()))}). "
            "Replace or remove each."
        )
    progress(task, len(files), len(files))
    return results


def _header(image: Image.Image) -> ImageHeader:
    width, height = image.size
    if width * height > MAX_PIXELS:
        raise ValueError(f"{width}×{height} is over the limit of {MAX_PIXELS:,} pixels")
    if image.mode in ("I", "F"):
        raise ValueError("its pixels have no fixed range; save it with 8 bits, or use `kind: npz`")
    # PNG's own getexif would decode the whole image, and a TIFF's size is upright already.
    orientation = Image.Image.getexif(image).get(ExifTags.Base.Orientation)
    turned = orientation in QUARTER_TURNS and image.format != "TIFF"
    if image.mode in ("P", "PA"):
        grey = not np.ptp(np.reshape(image.getpalette() or [], (-1, 3)), axis=1).any()
    else:
        grey = Image.getmodebase(image.mode) == "L"
    return ImageHeader((height, width) if turned else (width, height), grey)


def _opaque(image: Image.Image) -> Image.Image:
    """The image in 8 bits, as a viewer shows it on white."""
    if image.mode.startswith("I;16"):  # Pillow's own conversion would clip, not scale
        return Image.fromarray(np.rint(np.asarray(image) / 257).astype(np.uint8))
    if image.has_transparency_data:
        return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image
