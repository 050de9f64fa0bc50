"""Opens a model wherever it is."""

import os
import re
from pathlib import Path

from frugan import model
from frugan.errors import FruganError
from frugan.pretrained import hub_cached, hub_download
from frugan.run.copies import stored_filter
from frugan.run.folder import RunFolder

_HUB_NAME = re.compile(r"(?P<name>\w[\w.-]*/\w[\w.-]*)(?:@(?P<revision>\w[\w.-]*))?", re.ASCII)
_HUB_PREFIX = re.compile(r"hf:/+")
"""One slash will do, as that is what a `Path` leaves of two."""


def load(source: str | os.PathLike[str], device: str = "auto") -> model.Model:
    """Open a run, a model file, an exported folder, or ``hf://owner/name[@revision]`` on the Hugging Face Hub.

    A run's model redraws copies of training images; the others cannot. A bare ``owner/name`` cannot be told from a
    mistyped path, so it is never sent anywhere: it opens a Hub model only if that has been downloaded before.
    """
    path = locate(source)
    opened = model.load(path, device)
    opened.copies = stored_filter(RunFolder(path).thumbnails)
    return opened


def locate(source: str | os.PathLike[str]) -> Path:
    """Where ``source`` is on this machine, once it has been downloaded if it asks for that."""
    text = source if isinstance(source, str) else Path(source).as_posix()
    if prefix := _HUB_PREFIX.match(text):
        if not (named := _HUB_NAME.fullmatch(text[prefix.end() :].rstrip("/"))):
            raise FruganError(f"{text} is not a Hub name; write hf://owner/name, or hf://owner/name@revision")
        return _downloaded(named["name"], named["revision"])
    path = Path(source).expanduser()
    if not (named := _HUB_NAME.fullmatch(text)) or path.parent.exists() or model.is_model(path):
        return path
    try:
        cached = hub_cached(named["name"], model.MODEL_FILE, named["revision"])
    except ValueError:
        return path
    if cached is None:
        raise FruganError(f"there is no model at {text}; check the path, or for the Hugging Face Hub write hf://{text}")
    return cached


def _downloaded(name: str, revision: str | None) -> Path:
    import huggingface_hub as hub

    try:
        return hub_download(name, model.MODEL_FILE, revision)
    except hub.errors.HFValidationError as error:
        raise FruganError(f"{name} is not a valid name on the Hugging Face Hub; check its spelling") from error
    except Exception as error:
        if cached := hub_cached(name, model.MODEL_FILE, revision):
            return cached
        raise FruganError(
            f"cannot download {model.MODEL_FILE} of {name} from the Hugging Face Hub ({type(error).__name__}); "
            "check the name and the network, and for a private model log in with `hf auth login`"
        ) from error
