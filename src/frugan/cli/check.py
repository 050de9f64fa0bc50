"""frugan check: what the reader makes of a source."""

import json as json_format
import tempfile
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from tyro.conf import arg

from frugan.atomic import require_outside
from frugan.cli.parsing import call
from frugan.config import SIDES
from frugan.config.data import DataConfig, parse_size
from frugan.errors import FruganError

if TYPE_CHECKING:
    from frugan.data import ImageSet, Intensity

LONGEST_SHOWN = 128
LONGEST_SAVED = 512
ON_SHEET = 64
LISTED = 12


def check(
    data: Annotated[Path, arg(metavar="DATA")],
    /,
    size: str | None = None,
    save: Path | None = None,
    sheet: Path | None = None,
    labels: bool = True,
    fit: Annotated[Literal["auto", "crop", "pad", "stretch"], arg(name="data.fit")] = DataConfig.fit,
    axis: Annotated[Literal["axial", "coronal", "sagittal"], arg(name="data.axis")] = DataConfig.axis,
    folders: Annotated[Literal["auto", "classes"], arg(name="data.folders")] = DataConfig.folders,
    skip_unreadable: Annotated[bool, arg(name="data.skip_unreadable")] = DataConfig.skip_unreadable,
    json: bool = False,
) -> None:
    """Read images as `frugan train` would, say what was found, and draw a contact sheet.

    Example: frugan check scans/ --size 64 --save scans-64.npz

    Args:
        data: a folder, zip, npz, npy, stack or volume.
        size: 64 for a square, or HEIGHTxWIDTH such as 48x80. By default the images' typical size, reduced to at most
            128 px, or 512 px with --save.
        save: also write every image, as read and resized and in its own units, to this new .npz file or folder.
        sheet: a new PNG file for the contact sheet. By default it goes in the temporary folder.
        labels: read classes; --no-labels leaves them out.
        fit: how an image of another shape is made to fit, as in `frugan train`.
        axis: the plane in which volumes are sliced.
        folders: classes reads any number of picture folders as classes; auto takes over 20 for subjects.
        skip_unreadable: leave out files that cannot be read, instead of stopping.
        json: print the findings as JSON, with every list in full.
    """
    from frugan.data import Intensity, read, require_unused
    from frugan.data.sheet import require_sheet_name

    longest = LONGEST_SAVED if save else LONGEST_SHOWN
    choice = parse_size(size) if size is not None else lambda typical, _: _reduced(typical, longest)
    if save:
        require_unused(save)
    elif size is not None and not all(side in SIDES for side in parse_size(size)):
        raise FruganError(
            f"training needs a --size of {SIDES[0]} to {SIDES[-1]} pixels a side; only --save takes {size}"
        )
    for written in (save, sheet):
        require_outside(written, data)
    if sheet:
        require_sheet_name(sheet)
    images = read(
        data, size=choice, fit=fit, axis=axis, labels=labels, folders=folders, skip_unreadable=skip_unreadable
    )
    if save:
        _save(images, save)
    window = Intensity.fit(images)
    files = {"sheet": str(_draw(images, window, sheet)), "saved": str(save) if save else None}
    findings = _findings(images, window) | files
    print(json_format.dumps(findings, indent=2) if json else _text(findings))


def _reduced(size: tuple[int, int], longest: int) -> tuple[int, int]:
    scale = min(1, longest / max(size))
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def _save(images: "ImageSet", out: Path) -> None:
    from frugan.data import write
    from frugan.data.imageset import chunks
    from frugan.data.layout import MOST_CLASSES

    batches = (
        (images.images[run], None if images.labels is None else images.labels[run]) for run in chunks(images.images)
    )
    # Without groups of their own, many class folders would be read back as subjects.
    grouped = images.groups.max() + 1 < len(images) or len(images.classes) > MOST_CLASSES
    extras = {"subjects": images.groups} if grouped else {}
    if images.splits is not None:
        extras["splits"] = images.splits
    write(batches, out, count=len(images), classes=images.classes, extras=extras)


def _draw(images: "ImageSet", window: "Intensity", path: Path | None) -> Path:
    """Images from all through the set, class by class, as training will see them."""
    import numpy as np
    import torch

    from frugan.data.sheet import contact_sheet, save_sheet

    order = np.arange(len(images)) if images.labels is None else np.argsort(images.labels, kind="stable")
    rows = order[np.linspace(0, len(order) - 1, min(len(order), ON_SHEET)).round().astype(int)]
    picture = contact_sheet(window.to_unit(torch.from_numpy(images.images[rows])).permute(0, 3, 1, 2))
    # The sheet shows the user's images, so by default it goes where only they can read it, and not among their data.
    path = path or Path(tempfile.mkdtemp(prefix="frugan-check-")) / "contact-sheet.png"
    save_sheet(picture, path)
    return path


def _findings(images: "ImageSet", window: "Intensity") -> dict[str, Any]:
    from frugan.run.material import divide

    train, held = divide(images, DataConfig.holdout, seed=0)
    counts = Counter([] if images.labels is None else images.labels.tolist())
    return {
        "images": len(images),
        "size": list(images.size),
        "channels": images.channels,
        "dtype": window.dtype,
        "range": [images.images.min().item(), images.images.max().item()],
        "window": [window.low, window.high],
        "classes": {name: counts[label] for label, name in enumerate(images.classes)},
        "groups": len(set(images.groups.tolist())),
        "train": len(train),
        "held_out": len(held),
        **asdict(images.survey),
        "notes": list(images.notes),
    }


def _listed(items: Sequence[str] | Mapping[str, int], separator: str = ", ") -> str:
    texts = [f"{name} ({count:,})" for name, count in items.items()] if isinstance(items, Mapping) else list(items)
    more = [f"and {len(texts) - LISTED:,} more"] if len(texts) > LISTED else []
    return separator.join(texts[:LISTED] + more) or "none"


def _text(found: dict[str, Any]) -> str:
    rows = {
        "images": "{images:,}, read at {size[0]}x{size[1]} as {channels}-channel {dtype}".format(**found),
        "formats": _listed(found["formats"]),
        "sizes": _listed(found["sizes"]),
        "depths": _listed(found["depths"]),
        "values": "{:g} to {:g}; at this size, training uses about {:g} to {:g}".format(
            *found["range"], *found["window"]
        ),
        "classes": _listed(found["classes"]),
        "groups": f"{found['groups']:,}",
        "split": "{train:,} to train on and {held_out:,} held out, by default".format(**found),
        "duplicates": _listed([_listed(names, " = ") for names in found["duplicates"]], "; "),
        "ignored": _listed(found["ignored"]),
        "skipped": _listed([f"{name}: {fault}" for name, fault in found["unreadable"].items()], "; "),
    }
    lines = [f"{name:<11} {text}" for name, text in rows.items()]
    lines += ["", *found["notes"], f"Contact sheet: {found['sheet']}"]
    lines += [f"Saved: {found['saved']}"] if found["saved"] else []
    # File names are the user's text: none may reach the terminal as an escape code, or fail to print.
    return "\n".join("".join(each if each.isprintable() else ascii(each)[1:-1] for each in line) for line in lines)


def main(arguments: list[str]) -> None:
    call(check, arguments)
