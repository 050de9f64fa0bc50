"""`frugan.audit`, which knows how a run divided its images."""

import os
from contextlib import suppress
from dataclasses import replace
from typing import Any

from frugan import evaluation
from frugan.config.judge import ReadingConfig
from frugan.errors import FruganError
from frugan.metrics import Findings
from frugan.run.folder import RunFolder
from frugan.run.material import Material, gather
from frugan.run.opening import locate


def audit(
    train: Any, samples: Any, *, holdout: Any = None, data: ReadingConfig = ReadingConfig(), **options: Any
) -> Findings:
    """`frugan.evaluation.audit`; but of a run's own images, those that it held out do not count as training images.

    ``samples`` may also be ``hf://owner/name``.
    """
    notes: tuple[str, ...] = ()
    if isinstance(samples, str | os.PathLike):
        samples = locate(samples)
        if data == ReadingConfig() and (own := _own(train, RunFolder(samples))) and len(own.held):
            train, holdout = own.train, own.held if holdout is None else holdout
            notes = (f"The {len(own.held):,} images that the run held out do not count as training images.",)
    findings = evaluation.audit(train, samples, holdout=holdout, data=data, **options)
    return replace(findings, notes=notes + findings.notes)


def _own(images: Any, folder: RunFolder) -> Material | None:
    """``images`` as the run divided them; None if this is no run, or they are not its images."""
    with suppress(FruganError):
        config, source = folder.description()
        if (material := gather(images, config, 0)).fingerprint == source.fingerprint:
            return material
    return None
