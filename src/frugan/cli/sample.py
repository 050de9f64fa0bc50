"""`frugan sample`."""

from dataclasses import asdict
from json import dumps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from tyro.conf import DisallowNone, FlagCreatePairsOff, arg

from frugan.cli.parsing import call
from frugan.cli.progress import progress_bar
from frugan.errors import FruganError

if TYPE_CHECKING:
    from frugan.model import Model
    from frugan.sampling import Tally


def sample(
    source: Annotated[str, arg(metavar="RUN|MODEL")],
    /,
    *,
    out: Path,
    count: DisallowNone[int | None] = None,
    seed: int = 0,
    label: DisallowNone[str | None] = None,
    truncation: float = 1.0,
    keep_copies: FlagCreatePairsOff[bool] = False,
    device: str = "auto",
    json: FlagCreatePairsOff[bool] = False,
) -> None:
    """Draw images, marked as synthetic. From a run, copies of training images are drawn again.

    Example: frugan sample runs/a --count 1000 --out synthetic/

    Args:
        source: a run folder, a model file, an exported folder, or hf://owner/name on the Hugging Face Hub.
        out: a new folder or FILE.npz, in the source's type and units; GRID.png; or WALK.gif or WALK.webp.
        count: how many images, or in an animation how many loops side by side. Default: 64 images or 16 loops.
        seed: the same seed gives the same images, whatever the count.
        label: the name of one class. Default: all of them, in the training set's proportions.
        truncation: scale of the noise, 0 to 2. Below 1, images are more typical and less varied.
        keep_copies: do not redraw copies of training images.
        device: cpu, cuda, cuda:1, mps, or auto for the fastest one present.
        json: print the outcome as JSON.
    """
    from frugan.run.folder import RunFolder
    from frugan.run.opening import load
    from frugan.sampling import ANIMATIONS, save_samples

    RunFolder(Path(source).expanduser()).require_apart(out.expanduser())
    model, options = load(source, device), {"label": label, "truncation": truncation, "keep_copies": keep_copies}
    with progress_bar("sampling") as advance:
        tally = save_samples(model, out.expanduser(), count, progress=advance, seed=seed, **options)
    things = "interpolation" if out.suffix.lower() in ANIMATIONS else "image"
    notes = _notes(model, tally, keep_copies)
    if json:
        filtered = model.copies is not None and not keep_copies
        known = {"filtered": filtered, "copy_rate": model.facts.get("copy_rate"), "notes": notes}
        print(dumps({"out": str(out), **asdict(tally), **known}, indent=2))
    elif tally.written:
        print(f"Wrote {tally.written:,} synthetic {things}{'s' * (tally.written != 1)} to {out}", *notes, sep="\n")
    if tally.written < tally.requested:
        outcome = f"only {tally.written:,} were written to {out}" if tally.written else "nothing was written"
        raise FruganError(
            f"could not fill the count of {tally.requested:,}, as the model keeps copying its training images: "
            f"{outcome}. Train on more images or for less time; --keep-copies writes the copies too"
        )


def _notes(model: "Model", tally: "Tally", keep_copies: bool) -> list[str]:
    audit, *inherited = model.cautions()
    if keep_copies:
        return ["Copies of training images were not filtered out, as you asked.", audit, *inherited]
    if model.copies is None:
        unable = "only a run folder, with its private/, can do that, and only one trained on 10 images or more"
        return [f"Copies were not filtered out: {unable}.", audit, *inherited]
    return [f"Copies of training images that were redrawn: {tally.redrawn:,}.", *inherited]


def main(arguments: list[str]) -> None:
    call(sample, arguments)
