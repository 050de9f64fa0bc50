"""The final scores and audit of a run's model."""

from typing import Any

from frugan.config import Config
from frugan.model import Model
from frugan.run.folder import RunFolder
from frugan.run.log import Log
from frugan.run.scoring import Scorer


def seconds_needed(scorer: Scorer) -> float:
    """An upper estimate of the time for one more score and for `conclude`."""
    return 2 + 256 * scorer.seconds_per_image


def conclude(model: Model, scorer: Scorer, config: Config, folder: RunFolder, log: Log) -> dict[str, Any]:
    """Assess ``model``, write the report, and return the facts that the model file carries."""
    return {"verdict": []}
