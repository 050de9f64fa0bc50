"""Arrays, tensors and torch Datasets, as the Python API takes them."""

from collections.abc import Iterator, Mapping, Sequence, Sized
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch.utils.data import IterableDataset

from frugan.data.formats import pictures
from frugan.data.formats.arrays import CHANNELS, array_part, label_text
from frugan.data.parts import Frame, Marks, Part, Size, as_pixels
from frugan.errors import FruganError

SAMPLED = 32


def probe(source: Any, labelled: bool) -> Part:
    if isinstance(source, np.ndarray | torch.Tensor):
        values = _array(source[None] if isinstance(source, torch.Tensor) and source.shape[:-2] == (3,) else source)
        return array_part("array", values.shape, values.dtype, lambda shape: iter(values.reshape(shape)))
    indexed = hasattr(source, "__getitem__") and not isinstance(source, IterableDataset | Mapping | bytes)
    if indexed and isinstance(source, Sized):
        return _dataset_part(source, labelled)
    if isinstance(source, IterableDataset | Iterator):
        return _dataset_part(list(source), labelled)
    raise FruganError(f"cannot read images from a {type(source).__name__}; give a path, array, tensor or Dataset")


def _array(values: Any) -> np.ndarray:
    if isinstance(values, torch.Tensor):
        return (values.float() if values.dtype == torch.bfloat16 else values).numpy(force=True)
    return np.asarray(values)


def _dataset_part(dataset: Any, labelled: bool) -> Part:
    """Described from a few items, so that a Dataset that decodes files does so once."""
    count = len(dataset)
    if count == 0:
        raise FruganError("the Dataset is empty")
    classes = tuple(map(str, getattr(dataset, "classes", ())))
    sampled = (_pixels(_unpack(dataset[index])[0]) for index in range(0, count, max(1, count // SAMPLED)))
    shapes, dtypes = zip(*((pixels.shape, pixels.dtype) for pixels in sampled), strict=True)
    height, width, _ = sorted(shapes)[len(shapes) // 2]
    dtype, most = np.result_type(*dtypes), max(shape[2] for shape in shapes)
    alpha = most in (2, 4) and isinstance(_unpack(dataset[0])[0], Image.Image)

    def frames(_: Size) -> Iterator[Frame]:
        for index in range(count):
            image, label = _unpack(dataset[index])
            pixels = _pixels(image)
            if alpha and pixels.shape[2] in (1, 3):
                pixels = np.dstack([pixels, np.full(pixels.shape[:2], 255, pixels.dtype)])
            if pixels.dtype != dtype or pixels.shape[2] not in (most, most - 2):
                raise FruganError(f"item {index} differs from the others in type or channels; convert them all to one")
            yield Frame(pixels, Marks(_label(label, classes) if labelled and label is not None else None))

    return Part("Dataset", "Dataset", count, (height, width), dtype, most - alpha, frames, alpha, classes=classes)


def _unpack(item: Any) -> tuple[Any, Any]:
    if isinstance(item, Mapping) and "image" in item:
        return item["image"], item.get("label")
    if isinstance(item, tuple | list):
        return item[0], item[1] if len(item) > 1 else None
    return item, None


def _pixels(image: Any) -> np.ndarray:
    if isinstance(image, Image.Image):
        return pictures.decode(image.copy())
    values = _array(image)
    if values.ndim not in (2, 3):
        raise FruganError(f"an item must be an image or (image, label), not a {type(image).__name__} {values.shape}")
    channels_first = values.ndim == 3 and values.shape[2] not in CHANNELS and values.shape[0] in CHANNELS
    return as_pixels(np.moveaxis(values, 0, 2) if channels_first else values)


def _label(label: Any, classes: Sequence[str]) -> str:
    values = _array(label)
    if values.size != 1:
        raise FruganError(f"an item's label must be one number or name, not shape {values.shape}; or give images only")
    value = values.item()
    return classes[value] if isinstance(value, int) and 0 <= value < len(classes) else label_text(value)
