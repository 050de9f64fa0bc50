"""`frugan audit`."""

from json import dumps
from pathlib import Path
from typing import TYPE_CHECKING

from frugan.atomic import require_outside
from frugan.cli.parsing import call
from frugan.config.judge import ReadingConfig

if TYPE_CHECKING:
    from frugan.metrics import Findings


def audit(
    train: Path,
    samples: str,
    /,
    *,
    holdout: Path | None = None,
    json: bool = False,
    count: int = 2000,
    seed: int = 0,
    sheet: Path | None = None,
    data: ReadingConfig = ReadingConfig(),
) -> None:
    """Look for copies of training images, leaked augmentations and collapse. This is evidence, not a guarantee.

    Example: frugan audit scans/train runs/a --holdout scans/test

    Args:
        train: a folder, zip or array file of the training images.
        samples: generated images, or a run, a model file or hf://owner/name to draw them from, unfiltered.
        holdout: real images that were not trained on, which show how close a fresh image comes. Default: those
            that the run held out, if TRAIN is what it was given.
        json: print JSON.
        count: samples to draw from a run.
        seed: the seed of those samples.
        sheet: a new PNG file for the likeliest copies. It shows training images, so keep it private.
    """
    from rich.console import Console

    from frugan.run import auditing

    require_outside(sheet, train)
    with Console(stderr=True).status("auditing"):
        findings = auditing.audit(train, samples, holdout=holdout, count=count, seed=seed, data=data, sheet=sheet)
    print(dumps(findings.summary(), indent=2) if json else describe(findings))


def describe(findings: "Findings") -> str:
    """The verdict, then the figures behind it."""
    calibration = findings.calibration
    fresh = f"{calibration.held_out:,} held-out, and {calibration.left_out:,} with their own group hidden"
    rows = {
        "copies": f"{findings.copy_rate:.1%}, against {calibration.false_alarm_rate:.1%} of real images ({fresh})",
        "variety": f"{findings.variety:.2f}, where real images have 1",
    }
    for kind, leak in findings.leaks.items():
        rows[kind] = leak.verdict
        if leak.rate is not None and leak.interval is not None:
            rows[kind] += ": {:.0%} ({:.0%} to {:.0%})".format(leak.rate, *leak.interval)
    return "\n".join(
        [
            *(findings.problems or ["No problem was found."]),
            "\n{:,} training images, {:,} samples".format(*findings.counts),
            *(f"  {name:<8} {text}" for name, text in rows.items()),
            "",
            *findings.notes,
            "An audit is evidence, not a privacy guarantee.",
        ]
    )


def main(arguments: list[str]) -> None:
    call(audit, arguments)
