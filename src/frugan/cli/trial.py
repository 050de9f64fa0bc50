"""`frugan trial`."""

import sys
from dataclasses import asdict
from json import dumps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import tyro

from frugan.cli.columns import aligned
from frugan.cli.parsing import call
from frugan.presets import configure, read_toml
from frugan.trial.design import Design

if TYPE_CHECKING:
    from frugan.trial.intervals import Gain
    from frugan.trial.outcome import Outcome


def trial(
    data: Path,
    /,
    *,
    minutes: float | None = None,
    steps: int | None = None,
    preset: str = "default",
    config: Path | None = None,
    size: str | None = None,
    seed: int | None = None,
    subset: float | None = None,
    scoring: bool = False,
    out: Path | None = None,
    json: bool = False,
    design: Annotated[Design, tyro.conf.arg(name="")] = Design(),
) -> None:
    """Find out whether synthetic images help a classifier more than augmenting or repeating the real ones does.

    Example: frugan trial defects/ --minutes 2 --out trials/a

    Args:
        data: a folder, zip or array file of images in at least 2 classes.
        minutes: time for each fold's generator. Default: 2.
        steps: train each generator for this many steps instead. On a CPU the result is then repeatable.
        preset: the generator's recipe; `frugan presets` lists them.
        config: a TOML file of further settings for reading, the generator and the hardware, as for `frugan train`.
        size: image size, such as 64 or 48x80. Default: one that suits the data, device and budget.
        seed: seed of the folds, the generators and the classifiers. Default: 0.
        subset: use only this share of each class, from 0 to 1.
        scoring: let each generator hold out some of its own training images, keep its best model and write a report.
        out: a new folder for trial.json and each fold's run. Default: keep nothing.
        json: print JSON.
    """
    flags = {"minutes": minutes, "steps": steps, "size": size, "seed": seed, "scoring": scoring}
    settings = configure(
        preset,
        {} if config is None else read_toml(config),
        {name: value for name, value in flags.items() if value is not None},
        {} if subset is None else {"data": {"subset": subset}},
    )

    from frugan.trial.experiment import run_trial

    outcome = run_trial(data, settings, design, out=out, progress=lambda text: print(text, file=sys.stderr))
    print(dumps(asdict(outcome), indent=2) if json else describe(outcome))


def describe(outcome: "Outcome") -> str:
    """The verdict, then the figures behind it, as points of F1 from 0 to 100."""
    from frugan.trial.recipes import RECIPES

    overall, settings = outcome.overall, outcome.settings
    recipes = [("classifier trained on", "F1", "gain from synthetic images (95%)")]
    for recipe, name in RECIPES.items():
        recipes.append((name, f"{100 * overall.f1[recipe]:.1f}", _points(overall.gains.get(recipe))))
    classes: list[tuple[str, ...]] = [("class", "verdict", "F1", "gain over real alone", "over the best control")]
    for name, found in outcome.classes.items():
        gains = found.gains["real"], min(found.gains.values(), key=lambda gain: gain.value)
        classes.append((name, found.verdict, f"{100 * found.f1['synthetic']:.1f}", *map(_points, gains)))
    return "\n".join(
        [
            f"Verdict: {overall.verdict}. {overall.reason}",
            *("", *aligned(recipes), ""),
            f"With both sides augmented, synthetic images add {_points(overall.on_top_of_augmentation)}.",
            *("", *aligned(classes), ""),
            f"{outcome.images:,} images in {outcome.groups:,} groups at {settings['generator']['size']}; "
            "{folds} folds, {repeats} classifiers of {classifier_steps} steps for each fold and row.".format(
                **settings
            ),
            f"{sum(outcome.synthetic):,} synthetic images in all; the copy filter stopped {sum(outcome.copies):,}.",
            "The placebo is the synthetic images with their labels shuffled.",
            *outcome.notes,
        ]
    )


def _points(gain: "Gain | None") -> str:
    return (
        "" if gain is None else "{:+.1f} ({:+.1f} to {:+.1f})".format(*(100 * x for x in (gain.value, *gain.interval)))
    )


def main(arguments: list[str]) -> None:
    call(trial, arguments)
