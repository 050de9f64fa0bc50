"""Comparisons as Markdown, LaTeX and CSV. In each, a user's names stay text."""

import csv
import io
import re
from collections.abc import Callable, Sequence
from typing import Any

from frugan.study.definition import Study
from frugan.study.summary import Comparison, Line, Spread, figures, place

LEGEND = (
    "Mean ± standard deviation over the finished seeds, each at its best validation checkpoint. "
    "Compare scores within one table only, and never with published ones."
)
_TEX = {
    **{mark: "\\" + mark for mark in "&%$#_{}"},
    **{mark: f"{{{mark}}}" for mark in "[]*`"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "±": r"$\pm$",
    "↓": r"$\downarrow$",
    "↑": r"$\uparrow$",
}


def one_line(text: str) -> str:
    return " ".join("".join(mark if mark.isprintable() else " " for mark in text).split())


def markdown_text(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|~&$#]|^[-+]|(?<=^\d)[.)](?= )|:(?=//)", r"\\\g<0>", one_line(text))


def latex_text(text: str) -> str:
    return re.sub("-(?=-)", "-{}", "".join(_TEX.get(mark, mark) for mark in one_line(text)))


def spreadsheet_value(value: Any) -> Any:
    """What a spreadsheet would run gets an apostrophe. So does a part after a semicolon, as some cut there."""
    return re.sub(r"(^|;)(?=[ \"]*[=+\-@])", r"\1'", one_line(value)) if isinstance(value, str) else value


def grid(comparison: Comparison) -> list[list[str]]:
    """The header and the cells, as plain text."""
    names = [f"{own.name} {'↓' if own.lower_is_better else '↑'}" for own in comparison.measures.values()]
    timed = ["time to quality (min)", "speed-up"] if comparison.goal else []
    rows = [["row", "seeds", *names, "images", "steps", "time (min)", *timed]]
    for line in comparison.lines:
        scores = [_score(line, key) for key in comparison.measures]
        counts = [f"{own.mean:,.0f}" if (own := line.spread(key)) else "" for key in ("images", "steps")]
        cells = [line.row, _state(line), *scores, *counts, _figure(line.spread("minutes"))]
        if reached := comparison.arrival(line):
            cells += [f"{reached.seconds / 60:.3g}", f"{reached.speedup:.2f}"]
        elif timed:
            cells += ["not reached" if line.finished else "", ""]
        rows.append(cells)
    return rows


def _state(line: Line) -> str:
    failed, finished = len(line.failures), len(line.finished)
    counts = {"failed": failed, "to run": len(line.runs) - finished - failed}
    done = f"{finished} ({line.unsound} unsound)" if line.unsound else str(finished)
    return ", ".join([done, *(f"{count} {word}" for word, count in counts.items() if count)])


def _score(line: Line, key: str) -> str:
    """A leak rate cannot be told in every run."""
    figure, count, finished = _figure(line.spread(key)), len(line.values(key)), len(line.finished)
    if count == finished:
        return figure
    return f"{figure} ({count} of {finished})" if count else "cannot tell"


def _figure(spread: Spread | None) -> str:
    """Both parts to the decimal place of the larger one's third digit."""
    if spread is None:
        return ""
    places = min(6, max(0, 2 - int(f"{max(abs(spread.mean), spread.deviation or 0):e}".partition("e")[2] or 0)))
    return " ± ".join(f"{value:.{places}f}" for value in spread if value is not None)


def _escaped(comparison: Comparison, escape: Callable[[str], str]) -> list[list[str]]:
    return [[escape(cell) for cell in row] for row in grid(comparison)]


def markdown(study: Study, comparisons: Sequence[Comparison]) -> str:
    parts = [f"# {markdown_text(study.name)}", markdown_text(study.about), LEGEND]
    for comparison in comparisons:
        header, *body = _escaped(comparison, markdown_text)
        widths = [max(3, *map(len, column)) for column in zip(header, *body, strict=True)]
        rows = [header, ["-" * width for width in widths], *body]
        table = "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows)
        notes = "\n".join(f"- {markdown_text(note)}" for note in comparison.notes)
        parts += [f"## {markdown_text(comparison.block.title)}", table, notes]
    return "\n\n".join(filter(None, parts)) + "\n"


def latex(comparisons: Sequence[Comparison]) -> str:
    """One ``table`` for each comparison. It needs the package booktabs."""
    lines = []
    for comparison in comparisons:
        rows = _escaped(comparison, latex_text)
        top, *rest = (" & ".join(row) + r" \\" for row in rows)
        caption = latex_text(" ".join([f"{comparison.block.title}.", LEGEND, *comparison.notes]))
        lines += [r"\begin{table}", r"\centering", rf"\caption{{{caption}}}"]
        lines += [rf"\begin{{tabular}}{{l{'r' * (len(rows[0]) - 1)}}}", r"\toprule", top, r"\midrule", *rest]
        lines += [r"\bottomrule", r"\end{tabular}", r"\end{table}", ""]
    return "\n".join(lines)


def summary_csv(comparisons: Sequence[Comparison]) -> str:
    return _csv([record for comparison in comparisons for record in comparison.records()])


def runs_csv(comparisons: Sequence[Comparison]) -> str:
    """One line for each run, with its folder and all that was measured."""
    records = []
    for job, outcome in (run for comparison in comparisons for line in comparison.lines for run in line.runs):
        state = "to run" if outcome is None else "finished" if outcome.error is None else "failed"
        about = {"seed": job.cell.config.seed, "run": f"runs/{job.run.name}", "state": state}
        found = {} if outcome is None else figures(outcome) if outcome.error is None else {"error": outcome.error}
        records.append(place(job.cell.block, job.cell.row) | about | found)
    return _csv(records)


def _csv(records: Sequence[dict[str, Any]]) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(text, list({key: None for record in records for key in record}), lineterminator="\n")
    writer.writeheader()
    writer.writerows({key: spreadsheet_value(value) for key, value in record.items()} for record in records)
    return text.getvalue()
