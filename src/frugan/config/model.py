"""Which family and networks are trained."""

from dataclasses import dataclass
from typing import Literal

from frugan.config.schema import at_least


@dataclass(frozen=True)
class ModelConfig:
    """The model family and its networks."""

    family: Literal["gan"] = "gan"
    """The host model."""
    network: Literal["fast"] = "fast"
    """The generator and critic."""
    width: int | None = None
    """Base channel count of the generator. Default: the paper's, or for `fast` one that suits the budget."""
    critic_width: int | None = None
    """Base channel count of the critic. Default: as for the generator."""
    latent: int = 128
    """Size of the generator's random input."""

    def __post_init__(self) -> None:
        at_least(1, "model", self, "width", "critic_width", "latent")
