"""`frugan audit`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from frugan.config.judge import ReadingConfig
from frugan.data.sheet import contact_sheet, require_sheet_name, save_sheet
from frugan.evaluation.sets import match_channels, read_as, read_pair, require_same_units
from frugan.metrics import CopyDetector, Findings, examine


def audit(
    train: Any,
    samples: Any,
    *,
    holdout: Any = None,
    count: int = 2000,
    seed: int = 0,
    data: ReadingConfig = ReadingConfig(),
    sheet: str | Path | None = None,
) -> Findings:
    """Look for copies of training images, leaked augmentations and collapse. It needs no pretrained network.

    Args:
        train: the training images: anything that `frugan.data.read` takes.
        samples: the same, or a run, a model file or a model, from which ``count`` samples are drawn with ``seed``.
        holdout: real images that were not trained on, to calibrate on.
        data: how images are fitted and volumes sliced; by default as the run did it.
        sheet: a new PNG file for the likeliest copies, each beside its training image.
    """
    if sheet is not None:
        require_sheet_name(Path(sheet))
    pair = read_pair(train, samples, count=count, seed=seed, data=data)
    reals, fakes, fresh = pair.unit(pair.real), pair.unit(pair.fake), None
    if holdout is not None:
        _, held = match_channels(pair.real, read_as(pair.reading, holdout, pair.real.size), "held-out")
        require_same_units(pair.real, held, "held-out")
        fresh = pair.unit(held)
    detector = CopyDetector(reals, fresh, pair.real.groups)
    findings = examine(detector, reals, fakes, pair.real.groups, mirror=pair.reading.mirror)
    if sheet is not None:
        save_sheet(contact_sheet(findings.closest_pairs(reals, fakes), columns=8), Path(sheet))
    return replace(findings, notes=pair.notes + findings.notes)
