"""`frugan export`."""

from json import dumps
from pathlib import Path
from typing import Annotated

from tyro.conf import DisallowNone, FlagCreatePairsOff, arg

from frugan.cli.parsing import call
from frugan.errors import FruganError


def export(
    source: Annotated[str, arg(metavar="RUN|MODEL")],
    /,
    *,
    out: Path,
    license: DisallowNone[str | None] = None,
    json: FlagCreatePairsOff[bool] = False,
) -> None:
    """Write a model as ONNX, or as a folder for the Hugging Face Hub. Neither holds a training image or a path.

    Example: frugan export runs/a --out generator.onnx

    Args:
        source: a run folder, a model file, an exported folder, or hf://owner/name on the Hugging Face Hub.
        out: a new FILE.onnx, or a new folder for the model and its card.
        license: the licence to state in a folder's card, such as mit or cc-by-4.0.
        json: print what was written, and the model's description, as JSON.
    """
    out, suffix = out.expanduser(), out.suffix.lower()
    if suffix in (".pt", ".pth", ".ckpt", ".safetensors", ".npz", ".zip", ".tflite"):
        raise FruganError(f"--out must be a FILE.onnx or a folder, and {out.name} names neither")
    if suffix == ".onnx" and license is not None:
        raise FruganError("--license goes in a model card, which an ONNX file does not have; leave it out")

    from frugan.export import export_hub, export_onnx
    from frugan.export.description import description
    from frugan.run.folder import RunFolder
    from frugan.run.opening import load

    if suffix != ".onnx":  # a folder comes with a grid of samples
        RunFolder(Path(source).expanduser()).require_apart(out)
    model = load(source, "cpu")
    described, difference = description(model), None
    if suffix == ".onnx":
        difference = export_onnx(model, out)
        said = [
            f"Wrote {out}. onnxruntime agrees with PyTorch to {difference:.1g}, and the batch size is free.",
            f"Its output is [batch, C, H, W] in [-1, 1]. In source units: {described['to_source']}.",
        ]
    else:
        export_hub(model, out, license)
        said = [f"Wrote the model and its card to {out}. Read README.md there before you publish it."]
    said += [*model.cautions(), "An exported model cannot filter copies out."]
    print(dumps({"out": str(out), "difference": difference, **described}, indent=2) if json else "\n".join(said))


def main(arguments: list[str]) -> None:
    call(export, arguments)
