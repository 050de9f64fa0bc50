"""`frugan translate`."""

from pathlib import Path
from typing import Annotated

from tyro.conf import DisallowNone, arg

from frugan.cli.parsing import call
from frugan.cli.progress import progress_bar


def translate(
    source: Annotated[str, arg(metavar="RUN|MODEL")],
    images: Path,
    /,
    *,
    out: Path,
    to: DisallowNone[str | None] = None,
    device: str = "auto",
) -> None:
    """Apply a CycleGAN run to images, in either direction. Each image keeps its size, units and name.

    Example: frugan translate runs/facades facades/testA --out label-maps

    Args:
        source: a run folder, a model file, an exported folder, or hf://owner/name on the Hugging Face Hub.
        images: a folder, a zip or one image.
        out: a new or empty folder.
        to: the target domain, A or B. Default: images in a folder such as testA go to B, and those in testB to A.
        device: cpu, cuda, cuda:1, mps, or auto for the fastest one present.
    """
    from frugan import translation

    with progress_bar("translating") as advance:
        count = translation.translate(source, images, out, to=to, device=device, progress=advance)
    print(f"Translated {count:,} image{'s' * (count != 1)} into {out}")


def main(arguments: list[str]) -> None:
    call(translate, arguments)
