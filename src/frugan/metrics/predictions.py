"""Scores of what a classifier or a segmenter makes of generated images."""

from typing import NamedTuple

import torch
from torch import Tensor

from frugan.errors import FruganError
from frugan.metrics.images import shuffled


def inception_score(logits: Tensor, splits: int = 10) -> float:
    """``exp(E KL(p(y|x) || p(y)))`` (Salimans et al., 2016), averaged over random ``splits`` of ``[N, classes]``."""
    if len(logits) < 2 * splits:
        raise FruganError(f"an Inception Score over {splits} splits needs {2 * splits} images, not {len(logits)}")
    scores = []
    for part in shuffled(len(logits)).tensor_split(splits):
        chances = logits[part].cpu().double().softmax(1)
        scores.append((torch.special.entr(chances.mean(0)).sum() - torch.special.entr(chances).sum(1).mean()).exp())
    return float(torch.stack(scores).mean())


class Modes(NamedTuple):
    """Stacked MNIST's scores (Metz et al., 2017)."""

    modes: int
    """How many combinations of classes occur."""
    kl: float
    """The divergence of their frequencies from uniform, in nats."""


def count_modes(predicted: Tensor, classes: int = 10) -> Modes:
    """Score ``[N, channels]`` classes: each row is one of ``classes ** channels`` modes."""
    if not len(predicted):
        raise FruganError("there are no images to count modes in")
    shares = predicted.cpu().unique(dim=0, return_counts=True)[1].double() / len(predicted)
    return Modes(len(shares), float((shares * (shares * classes ** predicted.shape[1]).log()).sum()))


class FcnScores(NamedTuple):
    """The scores of Isola et al. (2017)."""

    pixel_accuracy: float
    class_accuracy: float
    iou: float


def fcn_scores(true: Tensor, predicted: Tensor, classes: int) -> FcnScores:
    """Compare ``[N, H, W]`` class maps. Pixels whose true class is out of range are unlabelled, and skipped.

    The means run over the classes that occur in ``true``; pix2pix's code scores an absent class as 0.
    """
    if true.shape != predicted.shape:
        raise FruganError(f"label maps of shape {tuple(true.shape)} do not match images of {tuple(predicted.shape)}")
    confusion = torch.zeros(classes, classes, dtype=torch.float64)
    for wanted, found in zip(true.cpu(), predicted.cpu(), strict=True):
        pairs = (wanted.long() * classes + found)[(wanted >= 0) & (wanted.long() < classes)]
        confusion += pairs.bincount(minlength=classes**2).view(classes, classes)
    right, rows, columns = confusion.diag(), confusion.sum(1), confusion.sum(0)
    if not rows.any():
        raise FruganError("the label maps have no labelled pixel")
    by_class, iou = (right / rows)[rows > 0], (right / (rows + columns - right))[rows > 0]
    return FcnScores(float(right.sum() / rows.sum()), float(by_class.mean()), float(iou.mean()))
