"""Opens a model wherever it is."""

import os
from pathlib import Path

from frugan import model
from frugan.run.copies import stored_filter
from frugan.run.folder import RunFolder


def load(source: str | os.PathLike[str], device: str = "auto") -> model.Model:
    """Open a run or a model file. A run's model redraws copies of training images; a file alone cannot."""
    opened = model.load(source, device)
    opened.copies = stored_filter(RunFolder(Path(source).expanduser()).thumbnails)
    return opened
