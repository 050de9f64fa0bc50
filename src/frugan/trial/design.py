"""The settings of a trial. This module imports no torch, so that help is quick."""

from dataclasses import dataclass

from frugan.config.schema import at_least


@dataclass(frozen=True)
class Design:
    """How the classifiers are trained and tested."""

    folds: int = 5
    """Parts that the groups are divided into. Each is tested on once, with a generator that never saw it."""
    repeats: int = 3
    """Classifiers for each fold and recipe, with different seeds; at least 2. Their spread widens the interval."""
    classifier_steps: int = 400
    """Batches of 64 for every classifier, whatever it trains on."""
    flips: bool = True
    """Let ordinary augmentation mirror images. Turn it off if left and right tell your classes apart."""

    def __post_init__(self) -> None:
        at_least(2, "", self, "folds", "repeats")
        at_least(10, "", self, "classifier_steps")
