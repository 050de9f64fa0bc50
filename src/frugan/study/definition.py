"""A study's file, read strictly."""

import dataclasses
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from typing import Any, Literal

from frugan.config.judge import JudgeConfig
from frugan.config.schema import suggestion, updated
from frugan.errors import FruganError
from frugan.presets import read_toml

Table = dict[str, Any]
Scale = Literal["full", "small"]
DatasetName = Literal["mnist", "cifar10", "cifar100", "stl10", "imagenet", "tiny-imagenet", "cityscapes", "ixi"]
ScoreName = Literal[
    "kid", "fd", "is", "precision", "recall", "density", "coverage",
    "modes", "kl", "pixel_accuracy", "class_accuracy", "iou",
]  # fmt: skip

MODE_SCORES = {"modes", "kl"}
FCN_SCORES = {"pixel_accuracy", "class_accuracy", "iou"}
_ALTERNATIVES = (("steps", "minutes"), ("dataset", "train"))


@dataclass(frozen=True)
class Case:
    """The conditions under which rows are compared. Keys at the top of a file apply to every case."""

    train: str | None = None
    """The images: anything that `frugan train` reads."""
    test: str | None = None
    """Images that only the final scores see. Default: the test split of the data, if it has one."""
    dataset: DatasetName | None = None
    """One of the papers' data sets, in place of `train`."""
    images: int | None = None
    """Train on at most this many, the same for every seed."""
    fractions: tuple[float, ...] = (1.0,)
    """Shares of those. Each seed draws its own."""
    stacked: int | None = None
    """Train on this many stacks of three grey images, as in Stacked MNIST."""
    maps: Literal["A", "B"] | None = None
    """The domain that holds label maps, each named as its photo in the other."""
    steps: int | None = None
    minutes: float | None = None
    """With both, every row runs under each."""
    seeds: tuple[int, ...] = (0, 1, 2)
    preset: str = "default"
    """For rows that name none."""
    skip: tuple[str, ...] = ()
    """Rows left out."""
    baselines: tuple[str, ...] = ()
    """The rows whose best score is the target of time to quality."""
    scores: tuple[ScoreName, ...] = ("kid", "fd", "precision", "recall")
    samples: int = 2000
    test_images: int = 10_000
    """Score against at most this many."""
    judge: JudgeConfig = JudgeConfig()
    """For the final scores. Default: the judge that picks each run's best model."""

    def __post_init__(self) -> None:
        for name in ("images", "stacked", "samples", "test_images"):
            if (value := getattr(self, name)) is not None and value < 10:
                raise FruganError(f"{name} must be at least 10, not {value}")
        for name in ("fractions", "seeds", "scores"):
            if not 0 < len(values := getattr(self, name)) == len(set(values)):
                raise FruganError(f"{name} must list one value or more, each once")
        if not all(0 < fraction <= 1 for fraction in self.fractions):
            raise FruganError("fractions are shares above 0 and up to 1; for 10% write 0.1")
        if self.steps is None and self.minutes is None:
            raise FruganError("a fair comparison needs a budget: give steps, minutes, or both")
        if self.dataset and self.train:
            raise FruganError("give train or dataset, not both")
        if MODE_SCORES & set(self.scores) and not self.stacked:
            raise FruganError("the scores modes and kl need stacked, such as stacked = 25600")
        if FCN_SCORES & set(self.scores) and not self.maps:
            raise FruganError('the FCN scores need the domain of the label maps, such as maps = "B"')


@dataclass(frozen=True)
class Study:
    name: str
    about: str
    rows: dict[str, Table]
    """Each row's settings, and its ``preset`` if it names one."""
    cases: dict[str, tuple[Case, Table]]
    """Each case with the settings of all its runs. A study without ``[cases]`` has one, named ""."""


@contextmanager
def located(*places: str) -> Iterator[None]:
    """Say where in the study an error lies."""
    try:
        yield
    except FruganError as error:
        raise FruganError(": ".join([*filter(None, places), str(error)])) from None


def _shipped() -> dict[str, Any]:
    return {file.name.removesuffix(".toml"): file for file in (resources.files(__package__) / "shipped").iterdir()}


def shipped() -> dict[str, str]:
    """One line on each shipped study. Files that begin with an underscore are only bases for others."""
    names = sorted((name for name in _shipped() if name[0] != "_"), key=lambda n: (n.rstrip("0123456789"), len(n), n))
    return {name: _shipped_table(name)["about"] for name in names}


def _shipped_table(name: Any) -> Table:
    if not isinstance(name, str) or name not in _shipped():
        raise FruganError(f"{name!r} is no file and no shipped study; {suggestion(str(name), shipped())}")
    return _based(tomllib.loads(_shipped()[name].read_text("utf-8")))


def _based(table: Table) -> Table:
    return merged(_shipped_table(table.pop("base")), table) if "base" in table else table


def merged(below: Mapping[str, Any], above: Mapping[str, Any]) -> Table:
    """``above`` laid over ``below``, table by table. A budget or a source replaces an earlier one of either kind."""
    replaced = {key for pair in _ALTERNATIVES if above.keys() & pair for key in pair}
    result = {key: value for key, value in below.items() if key not in replaced}
    for key, value in above.items():
        both = isinstance(value, Mapping) and isinstance(result.get(key), Mapping)
        result[key] = merged(result[key], value) if both else value
    return result


def study_table(source: str, scale: Scale = "full") -> Table:
    """A file or a shipped study at one scale, with nothing left to inherit."""
    path = Path(source).expanduser()
    table = _based(read_toml(path)) if path.is_file() else _shipped_table(source)
    small = _table(table.pop("small", {}), "small")
    if scale == "full":
        return table
    if not small:
        raise FruganError(f"{source} has no [small] table; leave --scale out")
    dropped = {"dataset", *small.keys() & {"cases"}}
    return merged({key: value for key, value in table.items() if key not in dropped}, small)


def open_study(source: str, scale: Scale = "full", data: Path | None = None, test: Path | None = None) -> Study:
    """Read a file or a shipped study. ``data`` and ``test`` replace its own."""
    table, path = study_table(source, scale), Path(source).expanduser()
    name = "-".join([path.stem, *(["small"] if scale == "small" else []), *([data.resolve().stem] if data else [])])
    with located(source):
        about, rows = str(table.pop("about", "")), _tables(table.pop("rows", {}), "rows")
        own = _tables(table.pop("cases", {}), "cases") or {"": {}}
        if not rows:
            raise FruganError('it has no rows; add [rows] and a line such as plain = { preset = "plain" }')
        if data and ("dataset" in table or any(case.keys() & {"dataset", "train"} for case in own.values())):
            raise FruganError("it names its own data, so --data would mislabel the table; use --root, or --scale small")
        given = {key: str(value.expanduser().absolute()) for key, value in (("train", data), ("test", test)) if value}
        cases = {}
        for title, keys in own.items():
            with located(title and f"case {title!r}"):
                cases[title] = _case(merged(table, keys) | given, rows, path.parent)
    return Study(name, about, rows, cases)


def _case(keys: Table, rows: Mapping[str, Table], folder: Path) -> tuple[Case, Table]:
    settings = _table(keys.pop("settings", {}), "settings")
    known = [field.name for field in dataclasses.fields(Case)]
    for key in keys:
        if key.replace("-", "_") not in known:
            hint = suggestion(key, [*known, "about", "base", "cases", "rows", "settings", "small"])
            raise FruganError(f"unknown key {key!r} (a run's settings go under [settings]); {hint}")
    case = updated(Case(steps=1), {"steps": None} | keys)
    for row in (*case.skip, *case.baselines):
        if row not in rows:
            raise FruganError(f"there is no row {row!r}; {suggestion(row, rows)}")
    if rows.keys() <= set(case.skip):
        raise FruganError("skip leaves no row")
    paths = {
        key: text and str(folder / Path(text).expanduser()) for key in ("train", "test") for text in [keys.get(key)]
    }
    return updated(case, paths), settings


def _table(value: Any, name: str) -> Table:
    if not isinstance(value, dict):
        raise FruganError(f"{name} must be a table, written [{name}]")
    return value


def _tables(value: Any, name: str) -> dict[str, Table]:
    return {key: _table(inner, f'{name}."{key}"') for key, inner in _table(value, name).items()}
