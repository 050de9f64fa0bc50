import tomllib
from pathlib import Path

import pytest

from frugan.build.objective import build_adversary
from frugan.cli import main
from frugan.errors import FruganError
from frugan.study.definition import open_study, shipped
from frugan.study.grid import cells
from frugan.study.shards import Shard, choose_shard

ROWS = '\n[rows]\na = { preset = "plain" }\n'


def grid(tmp_path, text, **options):
    (tmp_path / "s.toml").write_text(text, "utf-8-sig")
    return cells(open_study(str(tmp_path / "s.toml"), **options))


@pytest.mark.parametrize("scale", ["full", "small"])
@pytest.mark.parametrize("name", shipped())
def test_every_shipped_row_is_valid(name, scale):
    study = open_study(name, scale, Path("own") if scale == "small" else None)
    runs = cells(study)
    assert {cell.row for cell in runs} == set(study.rows)
    assert len({(cell.block, cell.config) for cell in runs}) == len(runs), "two rows have the same settings"
    for objective, augment in {(cell.config.objective, cell.config.augment) for cell in runs}:
        assert build_adversary(objective, augment, shape=(3, 32, 32), batch=32).num_heads >= 1
    if name != "recipe":
        assert all(bool(cell.block.case.dataset) == (scale == "full") for cell in runs)


def test_the_manual_lists_every_shipped_study():
    manual = (Path(__file__).parents[2] / "docs" / "studies.md").read_text("utf-8")
    assert [name for name in shipped() if f"`{name}`" not in manual] == []


@pytest.mark.parametrize(("scale", "expected"), [("full", [3, 4, 2, 2, 1]), ("small", [3, 2, 0, 0, 1])])
def test_the_papers_tables_share_their_runs(scale, expected):
    def configs(name):
        return {cell.config for cell in cells(open_study(f"dag-{name}", scale)) if cell.config.seed == 0}

    shared = [len(configs(name) & configs("table-8")) for name in ("table-3", "table-4", "table-5", "table-6", "tenth")]
    assert shared == expected


def test_heads_are_the_papers():
    runs = [cell for cell in cells(open_study("dag-table-7")) if cell.config.seed == 0]
    built = [build_adversary(run.config.objective, run.config.augment, shape=(3, 32, 32), batch=64) for run in runs]
    assert [adversary.num_heads for adversary in built] == [1, 4, 7, 10]


def test_rows_override_cases_which_override_the_top(tmp_path):
    runs = grid(
        tmp_path,
        """
        train = "photos"
        steps = 10
        minutes = 2
        seeds = [4]
        fractions = [1, 0.5]
        settings = { optim.batch = 8, model.width = 8 }
        cases = { both = {}, timed = { minutes = 3, fractions = 1, skip = "b", settings.optim.batch = 4 } }
        rows = { a = { preset = "rgan" }, b = { model.width = 16 } }
        """,
    )
    found = [(run.row, run.config.data.subset, run.config.steps, run.config.minutes) for run in runs]
    budgets = (10, None), (None, 2)
    assert found == [(row, part, *own) for part in (1, 0.5) for own in budgets for row in "ab"] + [("a", 1, None, 3)]
    assert [(run.config.optim.batch, run.config.model.width) for run in runs[-3:]] == [(8, 8), (8, 16), (4, 8)]
    assert runs[0].config.objective.formulation == "rgan"
    assert runs[0].block.case.train == str(tmp_path / "photos")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("step = 5" + ROWS, "did you mean 'steps'"),
        ("seeds = [0]" + ROWS, "needs a budget"),
        ("steps = 5", "no rows"),
        ("steps = 0" + ROWS, "at least 1"),
        ("steps = 5\nseeds = [1, 1]" + ROWS, "each once"),
        ("steps = 5\nfractions = [25]" + ROWS, "write 0.1"),
        ("steps = 5\ntrain = 5.5" + ROWS, "text in quotes"),
        ("steps = 5\nbaselines = ['A']" + ROWS, "did you mean 'a'"),
        ("steps = 5\nscores = ['modes']" + ROWS, "need stacked"),
        ("steps = 5\ndataset = 'cifar-10'" + ROWS, "did you mean 'cifar10'"),
        ("steps = 5\nbase = 'recipes'" + ROWS, "did you mean 'recipe'"),
        ("steps = 5\nrows = ['plain']", "must be a table"),
        ("steps = 5" + ROWS + "b = { optim.bacth = 8 }", "row 'b'.*did you mean 'batch'"),
        ("steps = 5" + ROWS + "b = { preset = 'plane' }", "did you mean 'plain'"),
        ("steps = 5" + ROWS + "b = { steps = 50 }", "same for all rows"),
        ("steps = 5" + ROWS + "b = { size = 32 }", "differ in size"),
        ("steps = 5" + ROWS + "b = { judge.network = 'random' }", "differ in judge"),
        ("steps = " + ROWS, "not TOML"),
    ],
)
def test_mistakes_are_named(tmp_path, text, message):
    with pytest.raises(FruganError, match=message):
        grid(tmp_path, text)


def test_own_data_cannot_take_a_data_sets_name():
    with pytest.raises(FruganError, match="mislabel"):
        open_study("dag-table-10", data=Path("photos"))


def test_a_shown_study_is_the_same_study(tmp_path, capsys):
    main(["study", "comgan-equality", "--show"])
    text = capsys.readouterr().out
    assert "base" not in tomllib.loads(text)
    assert grid(tmp_path, text) == cells(open_study("comgan-equality"))


def test_the_plan_needs_no_data(capsys):
    main(["study", "recipe", "--plan"])
    assert "15 runs, of 150 minutes" in capsys.readouterr().out


def test_shards():
    def slurm(*values):
        names = "ID", "MIN", "MAX", "COUNT", "STEP"
        return {f"SLURM_ARRAY_TASK_{name}": str(value) for name, value in zip(names, values, strict=True)}

    assert choose_shard(None, {}) == Shard(1, 1)
    assert choose_shard("2/8", slurm(0, 0, 3, 4, 1)) == Shard(2, 8)
    assert choose_shard(None, slurm(0, 0, 3, 4, 1)) == Shard(1, 4)
    assert choose_shard(None, slurm(14, 10, 16, 4, 2)) == Shard(3, 4)
    for text, environment in (("0/4", {}), ("5/4", {}), ("2", {}), (None, slurm(3, 1, 7, 3, 1))):
        with pytest.raises(FruganError, match="--shard"):
            choose_shard(text, environment)
