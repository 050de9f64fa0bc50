"""Scores and audits of images or features. Nothing here reads a data set; `frugan.evaluation` does."""

from frugan.metrics.copies import Calibration, CopyDetector
from frugan.metrics.distances import frechet_distance, kernel_distance
from frugan.metrics.findings import Findings, examine
from frugan.metrics.images import Images
from frugan.metrics.judges import Features, Judge, load_judge
from frugan.metrics.leaks import Leak, find_leaks
from frugan.metrics.neighbours import overlap
from frugan.metrics.predictions import count_modes, fcn_scores, inception_score
from frugan.metrics.scorecard import Floor, Score, Scorecard, compare
from frugan.metrics.supervised import predict, train_classifier, train_segmenter
from frugan.metrics.variety import COLLAPSED, relative_variety

__all__ = [
    "COLLAPSED",
    "Calibration",
    "CopyDetector",
    "Features",
    "Findings",
    "Floor",
    "Images",
    "Judge",
    "Leak",
    "Score",
    "Scorecard",
    "compare",
    "count_modes",
    "examine",
    "fcn_scores",
    "find_leaks",
    "frechet_distance",
    "inception_score",
    "kernel_distance",
    "load_judge",
    "overlap",
    "predict",
    "relative_variety",
    "train_classifier",
    "train_segmenter",
]
