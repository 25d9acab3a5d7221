"""Arrays as people save them, brought into the one form that `Examples` holds."""

from typing import Literal

import numpy as np

from dflnet.errors import InputError, SettingError

Channels = Literal["auto", "first", "last"]
MOST_CHANNELS = 4


def as_labels(name: str, array: np.ndarray, count: int) -> np.ndarray:
    """One whole number or text for each of `count` examples."""
    if array.shape in ((count, 1), (1, count)):
        array = array.reshape(count)
    if array.ndim not in (1, 2) or len(array) != count:
        raise InputError(
            f"{name!r} has shape {array.shape}, but needs one label for each of {count:,} inputs."
        )
    if array.ndim == 2:
        return _from_one_hot(name, array)
    if array.dtype.kind in "SU":
        return np.strings.decode(array, errors="backslashreplace") if array.dtype.kind == "S" else array
    if array.dtype.kind in "iu":
        return array
    if array.dtype.kind not in "bf":
        raise InputError(f"{name!r} is of type {array.dtype}. Labels are whole numbers or text.")
    with np.errstate(invalid="ignore"):
        whole = array.astype(np.int64)
    if len(odd := np.flatnonzero(whole != array)):
        raise InputError(
            f"row {odd[0]} of {name!r} is {array[odd[0]]}, which is no class. Use whole numbers or text."
        )
    return whole


def _from_one_hot(name: str, array: np.ndarray) -> np.ndarray:
    if array.dtype.kind not in "biuf" or not (
        ((array == 1).sum(axis=1) == 1).all() and np.count_nonzero(array) == len(array)
    ):
        raise InputError(
            f"{name!r} has shape {array.shape}, but is not one-hot. Give each example one class."
        )
    return array.argmax(axis=1)


def as_shaped(name: str, array: np.ndarray, channels: Channels) -> np.ndarray:
    """(count, features), or (count, channels, height, width)."""
    if array.dtype.kind not in "biuf":
        raise InputError(f"{name!r} is of type {array.dtype}. Inputs must be real numbers.")
    if array.size == 0 or not 1 <= array.ndim <= 4:
        raise InputError(f"{name!r} has shape {array.shape}. Give one image or row of features an example.")
    if array.ndim < 4:
        return array if array.ndim == 2 else array[:, np.newaxis]
    if channels == "auto":
        first, last = array.shape[1] <= MOST_CHANNELS, array.shape[3] <= MOST_CHANNELS
        if first == last:
            raise SettingError(
                "channels",
                f"{name!r} has shape {array.shape}, so its channels could come first or last. Set it to "
                "`first` or `last`.",
            )
        channels = "first" if first else "last"
    return array if channels == "first" else array.transpose(0, 3, 1, 2)


def as_values(inputs: dict[str, np.ndarray], notes: list[str]) -> list[np.ndarray]:
    """uint8 for pixels from 0 to 255, and float32 for all else. The splits are judged together."""
    arrays = list(inputs.values())
    for name, array in inputs.items():
        _check_finite(name, array)
    low, high = min(float(array.min()) for array in arrays), max(float(array.max()) for array in arrays)
    are_bytes = [array.dtype == np.uint8 for array in arrays]
    is_image = arrays[0].ndim == 4
    if low >= 0 and 1 < high <= 255 and (is_image or any(are_bytes)):
        pixels = [np.ascontiguousarray(array, np.uint8) for array in arrays]
        if all(map(np.array_equal, pixels, arrays)):
            if not (is_image and all(are_bytes)):
                notes.append("The inputs are whole numbers from 0 to 255, and are divided by 255 as pixels.")
            return pixels
    ranges = " and ".join(f"{a.min():.4g} to {a.max():.4g} in {name!r}" for name, a in inputs.items())
    if any(are_bytes) and not 0 <= low <= high <= 1:
        raise InputError(f"one split is uint8 and one is not, with values {ranges}. Save both on one scale.")
    peaks = [array.max() for array in arrays]
    if is_image and low >= 0 and min(peaks) <= 1 and max(peaks) >= 128:
        raise InputError(
            f"only one split seems divided by 255, with values {ranges}. Save both on one scale."
        )
    if low < 0 or high > 1:
        notes.append(f"The inputs are used unscaled: {ranges}. Attacks on inputs assume a range of 0 to 1.")
    return [np.ascontiguousarray(array, np.float32) for array in arrays]


def _check_finite(name: str, array: np.ndarray) -> None:
    largest = np.finfo(np.float32).max
    if array.dtype.kind == "f" and not (-largest <= array.min() and array.max() <= largest):
        row = np.argmin((np.abs(array) <= largest).reshape(len(array), -1).all(axis=1))
        raise InputError(
            f"row {row} of {name!r} holds NaN, infinity or a value beyond float32. Fill it in or remove it."
        )
