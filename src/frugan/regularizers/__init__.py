"""Terms added to the critic's loss. Each gives one value for each view, and takes that view's weight."""

from frugan.regularizers.base import Regularizer
from frugan.regularizers.equality import RF, Equality
from frugan.regularizers.lecam import LeCam
from frugan.regularizers.penalties import R1, R2, GradientPenalty

__all__ = ["R1", "R2", "RF", "Equality", "GradientPenalty", "LeCam", "Regularizer"]
