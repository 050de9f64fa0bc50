import csv
import io
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from frugan.config import Config
from frugan.study import figures, tables
from frugan.study.definition import Case, Study
from frugan.study.grid import Block, Cell
from frugan.study.jobs import Job
from frugan.study.outcome import Measure, Outcome
from frugan.study.quality import arrival, mean_curve
from frugan.study.summary import Comparison, Line

ODD = r"=a|b *c* <i>d</i> [e](f) &amp; $\frac_{ 5% #~^"


def comparison(rows, baselines=()):
    block = Block("", Case(steps=5, baselines=baselines), 1, "5 steps")

    def line(row, outcomes):
        jobs = [Job(Cell(block, row, Config(seed=n)), None, None, (), Path("r"), Path()) for n in range(len(outcomes))]
        return Line(row, list(zip(jobs, outcomes, strict=True)))

    return Comparison(block, [line(row, outcomes) for row, outcomes in rows.items()])


def scored(kid, *curve):
    return Outcome(None, {"kid": Measure("KID-x", kid, True, "by x")}, 50, 5, 90, list(curve), "cpu")


def test_the_mean_curve_never_looks_ahead():
    assert mean_curve([[(1, 8), (3, 4)], [(2, 6), (3, 5), (5, 2)]]) == [(2, 7), (3, 4.5), (5, 3)]
    assert mean_curve([[(1, 8)], []]) == []


def test_mean_spread_cost_and_time_to_quality():
    rows = {
        "weak": [scored(9, (30, 9))],
        "base": [scored(1, (60, 8), (240, 3), (300, 5)), scored(3, (60, 6), (240, 5), (300, 5))],
        "new": [scored(-0.012, (30, 6), (60, 4), (90, 1)), Outcome(error="no memory"), None],
    }
    table = comparison(rows, ("weak", "base"))
    assert tables.grid(table) == [
        ["row", "seeds", "KID-x ↓", "images", "steps", "time (min)", "time to quality (min)", "speed-up"],
        ["weak", "1", "9.00", "50", "5", "1.50", "not reached", ""],
        ["base", "2", "2.00 ± 1.41", "50", "5", "1.50 ± 0.00", "4", "1.00"],
        ["new", "1, 1 failed, 1 to run", "-0.0120", "50", "5", "1.50", "1", "4.00"],
    ]
    assert "new, seed 1, failed: no memory" in table.notes
    *_, last = csv.DictReader(io.StringIO(tables.summary_csv([table])))
    assert (last["kid_mean"], last["kid_sd"], last["speedup"]) == ("-0.012", "", "4.0")


def test_a_score_that_some_seeds_lack_says_so():
    leaky = scored(1)
    leaky.measures["leak_rate"] = Measure("leak rate", 0.5, True, "by y")
    table = comparison({"all": [leaky], "some": [leaky, scored(2)], "none": [scored(2)], "waiting": [None]})
    assert [row[3] for row in tables.grid(table)] == ["leak rate ↓", "0.500", "0.500 (1 of 2)", "cannot tell", ""]


def test_a_run_with_no_sound_checkpoint_is_pointed_out():
    table = comparison({"base": [scored(1, (1, 1))], "bad": [scored(0, (1, 0)), scored(0)]}, ("base",))
    assert tables.grid(table)[2][-2] == "not reached"
    assert tables.grid(table)[2][1] == "2 (1 unsound)"
    assert sum("had collapsed" in note for note in table.notes) == 1


@pytest.mark.parametrize(("goal", "reached"), [(9, (10, 6)), (6, (15, 4)), (4, (20, 3)), (3, (30, 2)), (1, None)])
def test_the_time_to_quality_lies_between_two_scores(goal, reached):
    assert arrival([(10, 8), (20, 4), (40, 2), (50, 7)], (goal, 60)) == reached


def test_names_stay_text(tmp_path):
    table = comparison({ODD: [scored(1, (1, 1))], "_two\nlines": [scored(1, (1, 1))]})
    tokens = MarkdownIt("js-default", {"html": True}).parse(tables.markdown(Study("s", "", {}, {}), [table]))
    inline = [token.children for token in tokens if token.type == "inline"]
    assert {child.type for children in inline for child in children} == {"text"}
    assert {ODD, "_two lines"} <= {"".join(child.content for child in children) for children in inline}
    assert (
        r"=a\textbar{}b {*}c{*} \textless{}i\textgreater{}d\textless{}/i\textgreater{} {[}e{]}(f) \&amp; "
        r"\$\textbackslash{}frac\_\{ 5\% \#\textasciitilde{}\textasciicircum{} & 1 & "
    ) in tables.latex([table])
    for text in (tables.summary_csv([table]), tables.runs_csv([table])):
        assert next(csv.DictReader(io.StringIO(text)))["row"] == "'" + ODD
    figures.draw_curves(comparison({r"$\frac$": [scored(1, (1, 1))]}), tmp_path / "c.png")
    assert (tmp_path / "c.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("name", ["+1", "-G", "@SUM(1)", "\t=1", "\r=1", "a;=1"])
def test_no_formula_starts_a_cell(name):
    assert not any(part[0] in "=+-@\t\r" for part in tables.spreadsheet_value(name).split(";"))
