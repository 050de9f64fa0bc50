"""`frugan audit`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from frugan.atomic import replacing
from frugan.config.judge import ReadingConfig
from frugan.data import contact_sheet
from frugan.errors import FruganError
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
    sheet: Path | None = None,
) -> Findings:
    """Look for copies of training images, leaked augmentations and collapse. It needs no pretrained network.

    Args:
        train: the training images: anything that `frugan.data.read` takes.
        samples: the same, or a run, a model file or a model, from which ``count`` samples are drawn with ``seed``.
        holdout: real images that were not trained on, to calibrate on.
        data: how images are fitted and volumes sliced; by default as the run did it.
        sheet: a new PNG file for the likeliest copies, each beside its training image.
    """
    if sheet is not None and (sheet.exists() or sheet.suffix.lower() != ".png"):
        raise FruganError(f"cannot write the sheet to {sheet}; name a .png file that does not exist yet")
    pair = read_pair(train, samples, count=count, seed=seed, size=None, data=data, same_size=False)
    reals, fakes, fresh = pair.unit(pair.real), pair.unit(pair.fake), None
    if holdout is not None:
        _, held = match_channels(pair.real, read_as(pair.reading, holdout, pair.real.size), "held-out")
        require_same_units(pair.real, held, "held-out")
        fresh = pair.unit(held)
    detector = CopyDetector(reals, fresh, pair.real.groups)
    findings = examine(detector, reals, fakes, pair.real.groups, mirror=pair.reading.mirror)
    if sheet is not None:
        sheet.parent.mkdir(parents=True, exist_ok=True)
        with replacing(sheet) as scratch:
            contact_sheet(findings.closest_pairs(reals, fakes), columns=8).save(scratch)
    return replace(findings, notes=pair.notes + findings.notes)
