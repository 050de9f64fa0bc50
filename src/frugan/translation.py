"""Applies a trained CycleGAN to image files, each at its own size."""

import os
import re
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path, PurePosixPath

import numpy as np
import torch
from torch import nn

from frugan.data import Intensity, canvas, require_unused
from frugan.data.faults import Faults
from frugan.data.files import listing
from frugan.data.parts import Part
from frugan.data.sources import find_parts
from frugan.data.writer import SYNTHETIC, write_image
from frugan.errors import FruganError
from frugan.nets.cycle import TwoWay
from frugan.run.folder import RunFolder
from frugan.run.opening import load

MOST_PIXELS = 4096 * 4096
"""Instance norm needs the whole image at once, so memory grows with its area."""

Location = str | os.PathLike[str]

_DOMAIN = re.compile(r"(train|val|test)?[-_]?([ab])", re.IGNORECASE)


def translate(
    run: Location,
    images: Location,
    out: Location,
    *,
    to: str | None = None,
    device: str = "auto",
    progress: Callable[[int, int], object] = lambda done, total: None,
) -> int:
    """Write the translation of each of ``images`` under ``out``, with its own folders and stem. Returns their number.

    Args:
        run: a model of the family `cyclegan`, in any form that `frugan.load` takes.
        images: a folder, a zip or one file.
        out: a new or empty folder.
        to: the target domain, A or B. Without it, a folder such as ``testA`` says which domain its images are in.
        device: where the network runs.
        progress: called with the files done and their total.
    """
    source, folder = Path(images).expanduser(), Path(out).expanduser()
    if folder.suffix.lower() == ".npz":
        raise FruganError("translations keep their own sizes and names, so --out must be a folder")
    require_unused(folder)
    RunFolder(Path(run).expanduser()).require_apart(folder)
    model = load(run, device)
    if not isinstance(model.generator, TwoWay):
        raise FruganError(f"{run} is not a CycleGAN: train one with --preset cyclegan, or draw with `frugan sample`")
    directions = model.generator.directions
    faults, written = Faults(), 0
    with listing(source) as (files, _):
        parts = find_parts(files, "axial", False, faults)[0]
        faults.raise_any(skippable=False)
        jobs = _directed(parts, source, to, tuple(model.classes) or ("A", "B"))
        for part, _ in jobs:
            _require_fit(part, model.intensity)
        stems = _stems([part for part, _ in jobs])
        for done, ((part, domain), stem) in enumerate(zip(jobs, stems, strict=True), 1):
            frames = _frames(part, model.shape[0], model.intensity, faults)
            for index, frame in enumerate(frames):
                numbered = f"{stem}_{index:04}" if part.count > 1 else stem
                # Joined as text: on Windows, a zip's member named C:/x would take the place of the folder.
                path = Path(f"{folder}/{numbered}.suffix")
                path.parent.mkdir(parents=True, exist_ok=True)
                write_image(model.intensity.to_source(_applied(directions[domain], frame)), path, SYNTHETIC)
            written += len(frames)
            progress(done, len(jobs))
    faults.raise_any(skippable=False)
    return written


def _domain(name: str, domains: Sequence[str]) -> int | None:
    """The domain that a folder's name or ``--to`` stands for: its own name, its letter, or testA and the like."""
    names = [domain.casefold() for domain in domains]
    if name.casefold() in names:
        return names.index(name.casefold())
    match = _DOMAIN.fullmatch(name)
    return "ab".index(match[2].lower()) if match else None


def _home(folders: Sequence[str], domains: Sequence[str]) -> int | None:
    """The domain of the innermost folder such as testA, as in training; or else of the innermost that names one."""
    splits = [folder for folder in folders if (match := _DOMAIN.fullmatch(folder)) and match[1]]
    named = (_domain(folder, domains) for folder in reversed(splits or folders))
    return next((domain for domain in named if domain is not None), None)


def _directed(parts: Sequence[Part], source: Path, to: str | None, domains: Sequence[str]) -> list[tuple[Part, int]]:
    """Each part to translate, and the domain it comes from."""
    if not parts:
        raise FruganError(f"{source} holds no images")
    target = None if to is None else _domain(to, domains)
    if to is not None and target is None:
        raise FruganError(f"--to must be {domains[0]} or {domains[1]}, not {to!r}")
    whole = source.resolve()
    outer = whole.name if whole.is_dir() else whole.stem if whole.suffix.lower() == ".zip" else whole.parent.name
    found = [(part, _home([outer, *part.name.split("/")[:-1]], domains)) for part in parts]
    if target is not None:
        # Of a folder that holds both domains, only the other one is meant.
        return [(part, 1 - target) for part in [part for part, domain in found if domain != target] or parts]
    if unknown := [part.name for part, domain in found if domain is None]:
        raise FruganError(
            f"{unknown[0]} is in no folder such as testA or testB; give --to {domains[0]} or --to {domains[1]}"
        )
    return [(part, domain) for part, domain in found if domain is not None]


def _require_fit(part: Part, intensity: Intensity) -> None:
    height, width = part.true_shape
    if height * width > MOST_PIXELS:
        raise FruganError(f"{part.name} is {height}x{width}, past the limit of {MOST_PIXELS:,} pixels; scale it down")
    if (part.dtype == np.uint8) != (intensity.dtype == "uint8") and not part.scan:
        raise FruganError(
            f"{part.name} is {part.dtype} and the model was trained on {intensity.dtype}, so their values are in "
            "different units; give images like those it was trained on"
        )


def _stems(parts: Sequence[Part]) -> list[str]:
    """Names without their suffixes, except where two would then be the same."""
    stems = [str(PurePosixPath(part.name.removesuffix(".gz")).with_suffix("")) for part in parts]
    uses = Counter(stem.casefold() for stem in stems)
    return [stem if uses[stem.casefold()] == 1 else part.name for part, stem in zip(parts, stems, strict=True)]


def _frames(part: Part, channels: int, intensity: Intensity, faults: Faults) -> list[torch.Tensor]:
    """The part's images, ``[H, W, channels]`` in [-1, 1], or none if it has a fault."""
    stored = canvas.decode([part], part.true_shape, "stretch", faults).images
    with faults.of(part.name):
        return [_with_channels(intensity.to_unit(torch.tensor(frame)), channels, part.alpha) for frame in stored]
    return []


def _with_channels(image: torch.Tensor, channels: int, alpha: bool) -> torch.Tensor:
    """As the training images were read: grey becomes colour, and transparency that the model lacks is laid on white."""
    if image.shape[2] == 4 and channels < 4 and alpha:
        image = torch.lerp(torch.ones(()), image[..., :3], (image[..., 3:] + 1) / 2)
    if image.shape[2] == 3 and (image == image[..., :1]).all():
        image = image[..., :1]
    if image.shape[2] > channels:
        raise FruganError(f"it has {image.shape[2]} channels and the model was trained on {channels}; convert it")
    if image.shape[2] == 1:
        image = image.expand(-1, -1, min(channels, 3))
    return torch.cat([image, torch.ones(*image.shape[:2], channels - image.shape[2])], dim=2)


@torch.inference_mode()
def _applied(translator: nn.Module, image: torch.Tensor) -> torch.Tensor:
    device = next(translator.parameters()).device
    return translator(image.to(device).permute(2, 0, 1)[None])[0].permute(1, 2, 0)  # type: ignore[no-any-return]
