"""The command line. Each command is a module here with a ``main(arguments)``, imported only when it runs."""

import difflib
import importlib
import io
import sys

from frugan.errors import FruganError

COMMANDS = {
    "demo": "train on the bundled Fashion-MNIST images, with no data of your own",
    "check": "say what a folder, zip or array file holds, and draw a contact sheet",
    "train": "train a generator",
    "resume": "continue or extend a run",
    "sample": "draw images from a run or a model file",
    "translate": "apply a CycleGAN run to images",
    "evaluate": "score one set of images, or a run, against real images",
    "audit": "look for copies of training images and for leaked augmentations",
    "trial": "find out whether synthetic images help a classifier",
    "export": "write a model as ONNX or as a Hugging Face Hub folder",
    "study": "run a grid of experiments and tabulate it",
    "presets": "list the named recipes",
}


def _overview() -> str:
    rows = "\n".join(f"  {name:<10} {summary}" for name, summary in COMMANDS.items())
    return (
        "usage: frugan COMMAND [OPTIONS]\n\nTurn 100 to 10,000 images into a good generator in minutes.\n\n"
        f"commands:\n{rows}\n\nExample: frugan train photos/ --out runs/a --minutes 5\n"
        "`frugan COMMAND --help` lists a command's options, and `frugan --version` names the release."
    )


def _cause(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return str(error)


def main(arguments: list[str] | None = None) -> None:
    """Run one command. Bad input ends in a message and exit status 1, never a traceback."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a pipe on Windows cannot encode every file name
        sys.stdout.reconfigure(errors="backslashreplace")
    name, *rest = (sys.argv[1:] if arguments is None else arguments) or ["--help"]
    if name in ("-h", "--help"):
        print(_overview())
        return
    if name == "--version":
        from importlib.metadata import version

        print(f"frugan {version('frugan')}")
        return
    try:
        if name not in COMMANDS:
            nearest = difflib.get_close_matches(name, COMMANDS, n=1) or ["--help"]
            raise FruganError(f"there is no command {name!r}; try `frugan {nearest[0]}`")
        importlib.import_module(f"frugan.cli.{name}").main(rest)
    except (FruganError, OSError) as error:
        print(f"frugan: error: {_cause(error)}", file=sys.stderr)
        raise SystemExit(1) from None
    except KeyboardInterrupt:
        print("frugan: interrupted", file=sys.stderr)
        raise SystemExit(130) from None
