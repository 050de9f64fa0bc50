"""The page: one HTML file with no scripts, which fetches nothing."""

from collections.abc import Mapping
from pathlib import Path

import jinja2

from frugan.model import Model
from frugan.report import pictures
from frugan.report.assessment import Assessment
from frugan.report.charts import Chart, chart
from frugan.report.verdict import figure, verdict

NOT_LOSSES = ("kind", "step", "seconds", "images_per_second")
MEANINGS = {
    "kid": "distance from the real images; sound on small sets",
    "fd": "the same by Fréchet's formula; grows as sets shrink",
    "precision": "share of samples that resemble a real image",
    "recall": "share of real images that resemble a sample",
    "density": "like precision, less swayed by odd real images",
    "coverage": "share of real images with a sample close by",
    "is": "how distinct and varied the judge's classes are",
}


def render(assessment: Assessment, model: Model, strips: Mapping[int, Path], settings: str) -> str:
    """The report on ``model``, which has its copy filter.

    Args:
        strips: pictures of filtered samples, by step.
        settings: the text of the run's settings, with no path in it.
    """
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("frugan.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"figure": figure, "count": "{:,}".format, "share": "{:.1%}".format}
    # A translation keeps the layout of the real image that it came from, so no filter makes it safe to share.
    drawn = not assessment.domains
    return environment.get_template("page.html.jinja").render(
        assessment=assessment,
        findings=assessment.findings,
        model=model,
        verdict=verdict(assessment),
        cards=zip(assessment.subjects, assessment.cards, strict=True),
        meanings=MEANINGS,
        samples=pictures.samples(model) if drawn else [],
        walks=pictures.walks(model) if drawn else [],
        stages=pictures.stages(strips, assessment.step) if drawn else [],
        charts=_charts(assessment),
        settings=settings,
    )


def _charts(assessment: Assessment) -> list[Chart]:
    marks, losses = assessment.history.marks, assessment.history.losses
    totals = {key: key for record in losses for key in record if key not in NOT_LOSSES and "/" not in key}
    steps = assessment.step, max(1, *(record["step"] for record in marks + losses))
    charts = [
        chart("Score during training (lower is better)", marks, {"kid": f"KID by {assessment.judge}"}, *steps),
        chart("Variety and copies", marks, {"variety": "variety (real: 1)", "copy_rate": "share copied"}, *steps),
        chart("Losses (these do not measure quality)", losses, totals, *steps),
    ]
    return [drawn for drawn in charts if drawn is not None]
