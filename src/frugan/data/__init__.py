"""Users' images in, as one array in their own type and units; samples out, in the same."""

from frugan.data.imageset import ImageSet
from frugan.data.intensity import Intensity
from frugan.data.reader import read
from frugan.data.sheet import contact_sheet
from frugan.data.splits import folds, hold_out, subset
from frugan.data.writer import require_unused, write

__all__ = ["ImageSet", "Intensity", "contact_sheet", "folds", "hold_out", "read", "require_unused", "subset", "write"]
