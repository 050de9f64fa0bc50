"""Volumes as upright slices, in the radiologist's view: the subject's right is on the image's left."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from frugan.data.parts import Size
from frugan.errors import FruganError

Axis = Literal["axial", "coronal", "sagittal"]

# Where the slices, the rows and the columns of each plane run, in coordinates that grow right, forward and up.
VIEWS: dict[Axis, np.ndarray] = {
    "axial": np.array([[0, 0, 1], [0, -1, 0], [-1, 0, 0]]),
    "coronal": np.array([[0, 1, 0], [0, 0, -1], [-1, 0, 0]]),
    "sagittal": np.array([[1, 0, 0], [0, 0, -1], [0, -1, 0]]),
}


@dataclass(frozen=True)
class Slicing:
    """How to turn a stored volume into slices. Axes are swapped and reversed; nothing is interpolated."""

    plane: Axis
    order: tuple[int, ...]
    """The stored axes that become slices, rows and columns."""
    reversed_axes: tuple[int, ...]
    count: int
    shape: Size
    spacing: tuple[float, ...]

    @classmethod
    def of(cls, shape: tuple[int, ...], steps: np.ndarray, plane: Axis) -> "Slicing":
        """Column i of ``steps`` is one voxel along stored axis i. A single slice stays in its own plane."""
        from nibabel.orientations import io_orientation

        affine = np.eye(4)
        affine[:3, :3] = steps
        along, signs = io_orientation(np.nan_to_num(affine)).T
        if np.isnan(along).any():
            raise FruganError("its header gives an impossible orientation or a spacing of zero")
        if 1 in shape:
            plane = _plane_across(along[shape.index(1)])
        view = VIEWS[plane]
        order = tuple(list(along).index(world) for world in np.abs(view).argmax(1))
        flips = tuple(axis for axis, stored in enumerate(order) if signs[stored] != view[axis].sum())
        count, height, width = (shape[stored] for stored in order)
        spacing = tuple(float(np.linalg.norm(steps[:, stored])) for stored in order)
        return cls(plane, order, flips, count, (height, width), spacing)

    @property
    def aspect(self) -> float:
        return self.spacing[1] / self.spacing[2]

    @property
    def notes(self) -> tuple[str, ...]:
        notes = [f"Volumes were cut into {self.plane} slices, in the radiological view (see --data.axis)."]
        if not 1 / 3 < self.aspect < 3:
            thickest = np.abs(VIEWS[self.plane][np.argmax(self.spacing)]).argmax()
            notes.append(f"Some volumes are blurred in this plane; --data.axis {_plane_across(thickest)} is sharper.")
        return tuple(notes)

    def cut(self, volume: np.ndarray) -> np.ndarray:
        """``[slices, H, W]``, with any channel axis kept last."""
        return np.flip(volume.transpose(*self.order, *range(3, volume.ndim)), self.reversed_axes)


def _plane_across(world_axis: float) -> Axis:
    return next(plane for plane, view in VIEWS.items() if view[0, int(world_axis)])


def occupied(slices: np.ndarray) -> np.ndarray:
    """The indices of the slices that are not empty.

    A slice is empty when it is blank, or when the body stands on a background and the slice has under 2% as much of it
    as the fullest slice. Body is what lies over a tenth of the way from the volume's 1st to its 99th percentile.
    """
    varied = np.array([one.min() < one.max() for one in slices])
    if not varied.any():
        return np.arange(len(slices))
    step = max(1, min(slices.shape[1:3]) // 64)
    low, high = np.quantile(slices[:, ::step, ::step], (0.01, 0.99), method="nearest").astype(np.float64)
    body = np.array([np.mean(one > low + (high - low) / 10) for one in slices])
    full = body >= 0.02 * body.max()
    on_background = np.median(body[full]) < 0.99
    return np.flatnonzero(varied & full if on_background else varied)


def rescaled_type(stored: np.dtype, bits: int, slope: float, intercept: float) -> np.dtype:
    """The smallest usual type for ``stored * slope + intercept``."""
    if (slope, intercept) == (1, 0):
        return stored
    if stored.kind == "f" or slope % 1 or intercept % 1:
        return np.dtype(np.float32)
    ends = (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1) if stored.kind == "i" else (0, 2**bits - 1)
    reach = max(abs(end * slope + intercept) for end in ends)
    # CT declares 16 bits and an intercept near -1024, yet even its extended scale ends below 32,768.
    hounsfield = slope == 1 and bits <= 16 and -8192 <= intercept <= -1000
    return np.dtype(np.int16 if reach < 2**15 or hounsfield else np.int32 if reach < 2**31 else np.float32)


def rescale(stored: np.ndarray, slope: float, intercept: float, dtype: np.dtype) -> np.ndarray:
    if (slope, intercept) == (1, 0):
        return stored.astype(dtype, copy=False)
    exact: np.ndarray = stored.astype(np.float64 if dtype == np.int32 else np.float32)
    values = exact * slope + intercept
    return (values if dtype.kind == "f" else values.clip(np.iinfo(dtype).min, np.iinfo(dtype).max)).astype(dtype)
