"""Scores and audits of paths, arrays, image sets and runs: where `frugan.data` meets `frugan.metrics`."""

from frugan.evaluation.auditing import audit
from frugan.evaluation.scoring import evaluate, evaluate_stacked
from frugan.evaluation.sets import UnitImages

__all__ = ["UnitImages", "audit", "evaluate", "evaluate_stacked"]
