"""`frugan evaluate`."""

from dataclasses import asdict
from json import dumps
from pathlib import Path
from typing import TYPE_CHECKING

from frugan.cli.columns import aligned
from frugan.cli.parsing import call
from frugan.config.data import parse_size
from frugan.config.judge import JudgeConfig, ReadingConfig
from frugan.errors import FruganError

if TYPE_CHECKING:
    from frugan.metrics import Scorecard


def evaluate(
    real: Path,
    fake: str,
    /,
    *,
    json: bool = False,
    count: int | None = None,
    seed: int = 0,
    size: str | None = None,
    maps: tuple[Path, Path] | None = None,
    stacked: bool = False,
    device: str = "auto",
    judge: JudgeConfig = JudgeConfig(),
    data: ReadingConfig = ReadingConfig(),
) -> None:
    """Score generated images against real ones, beside what real images score against each other.

    Example: frugan evaluate photos/ runs/a

    Args:
        real: a folder, zip or array file of real images.
        fake: generated images, or a run, a model file or hf://owner/name to draw them from.
        json: print JSON.
        count: samples to draw from a run. Default: 2,000, or 25,600 with --stacked.
        seed: the seed of those samples.
        size: compare at this size, such as 64 or 48x80. Default: the size of the generated images.
        maps: the label maps of REAL, then those that FAKE was translated from. Adds the FCN scores.
        stacked: count Stacked MNIST's modes instead; REAL holds the labelled grey digits.
        device: cpu, cuda, cuda:1, mps, or auto for the fastest one present.
    """
    shape = None if size is None else parse_size(size)
    if stacked and (shape, maps, judge, data) != (None, None, JudgeConfig(), ReadingConfig()):
        raise FruganError("--stacked has its own judge and size; leave out --size, --maps, --judge.* and --data.*")

    from rich.console import Console

    from frugan import evaluation
    from frugan.run.opening import locate

    counted = {} if count is None else {"count": count}
    with Console(stderr=True).status("scoring"):
        source = locate(fake)
        if stacked:
            card = evaluation.evaluate_stacked(real, source, seed=seed, device=device, **counted)
        else:
            card = evaluation.evaluate(
                real, source, judge=judge, seed=seed, size=shape, data=data, maps=maps, device=device, **counted
            )
    print(dumps(asdict(card), indent=2) if json else describe(card))


def describe(card: "Scorecard") -> str:
    """A table of the scores, and under it how they were measured."""
    rows = [("score", "better", "value", "95% interval", "matched", "floor")]
    methods: dict[str, list[str]] = {}
    for score in card.scores.values():
        interval = "" if score.interval is None else "{:.4g} to {:.4g}".format(*score.interval)
        floor = ("", "") if score.floor is None else (f"{score.floor.fake:.4g}", f"{score.floor.real:.4g}")
        rows.append(
            (score.name, "lower" if score.lower_is_better else "higher", f"{score.value:.4g}", interval, *floor)
        )
        method = "{} at {}; {:,} real against {:,} generated".format(score.network, score.resize, *score.counts)
        if score.floor:
            method += "; matched and floor at {:,} against {:,}".format(*score.floor.counts)
        methods.setdefault(method, []).append(score.name)
    lines = [*aligned(rows), ""]
    lines += [
        f"{', '.join(names)}: {method}." if len(methods) > 1 else f"{method}." for method, names in methods.items()
    ]
    if any(score.floor for score in card.scores.values()):
        lines.append("The floor is what real images score. Compare it with matched, the generated images' score there.")
    return "\n".join([*lines, *card.notes])


def main(arguments: list[str]) -> None:
    call(evaluate, arguments)
