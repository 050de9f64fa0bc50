"""A comparison's curves and samples. They show nothing that a run keeps private."""

from functools import partial
from pathlib import Path
from typing import Any

from matplotlib import colormaps, rc_context
from matplotlib.figure import Figure
from PIL import Image

from frugan.atomic import replacing
from frugan.run.folder import RunFolder
from frugan.study.summary import Comparison
from frugan.study.tables import one_line

_plain_text = partial(rc_context, {"text.parse_math": False, "text.usetex": False})
COLUMNS = 4


def draw_curves(comparison: Comparison, path: Path) -> None:
    """Validation KID against wall time: each seed faintly, and their mean."""
    with _plain_text():
        figure = Figure((8, 4.5), layout="constrained")
        axes, handles, names = figure.subplots(), [], []
        for index, line in enumerate(comparison.lines):
            style: dict[str, Any] = {
                "color": colormaps["tab10"](index % 10),
                "linestyle": ("-", "--", "-.")[index // 10 % 3],
            }
            for _, outcome in line.finished:
                axes.plot([when / 60 for when, _ in outcome.curve], [y for _, y in outcome.curve], alpha=0.2, **style)
            if mean := line.curve:
                times, scores = [when / 60 for when, _ in mean], [y for _, y in mean]
                handles += axes.plot(times, scores, marker=".", **style)
                names.append(one_line(line.row))
        if goal := comparison.goal:
            handles.append(axes.axhline(goal[0], color="grey", linestyle=":"))
            names.append("best of the baselines")
        judge = comparison.lines[0].runs[0][0].cell.config.judge.network
        axes.set(title=one_line(comparison.block.title), xlabel="minutes", ylabel=f"validation KID (judge: {judge})")
        if handles:
            figure.legend(handles, names, loc="outside right upper")
        else:
            axes.set(xticks=[], yticks=[])
            axes.text(0.5, 0.5, "No row has a sound checkpoint in every seed.", ha="center", transform=axes.transAxes)
        _save(figure, path)


def draw_samples(comparison: Comparison, path: Path) -> None:
    """Each row's sample grid, from its first finished seed."""
    shown = [line.finished[0][0] for line in comparison.lines if line.finished]
    shown = [job for job in shown if RunFolder(job.run).samples.exists()]
    if not shown:
        return
    columns, rows = min(COLUMNS, len(shown)), -(-len(shown) // COLUMNS)
    with _plain_text():
        figure = Figure((3.6 * columns, 3.9 * rows), layout="constrained")
        figure.suptitle(one_line(comparison.block.title))
        for index, job in enumerate(shown, 1):
            axes = figure.add_subplot(
                rows, columns, index, title=f"{one_line(job.cell.row)}, seed {job.cell.config.seed}"
            )
            with Image.open(RunFolder(job.run).samples) as sheet:
                axes.imshow(sheet)
            axes.set_axis_off()
        _save(figure, path)


def _save(figure: Figure, path: Path) -> None:
    with replacing(path) as scratch:
        figure.savefig(scratch, format="png", dpi=150)
