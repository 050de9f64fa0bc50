"""Which family and networks are trained."""

from dataclasses import dataclass
from typing import Literal

from frugan.config.schema import at_least
from frugan.errors import FruganError

Network = Literal[
    "fast", "dcgan", "deep-conv", "tiny", "resnet", "resnet-distgan", "resnet-comgan", "biggan", "cyclegan"
]


@dataclass(frozen=True)
class DistGANConfig:
    """Settings of the family `distgan`."""

    form: Literal["textbook", "reference"] = "textbook"
    """The usual formulas, or those of the authors' code, which the published figures presumably came from."""
    autoencoder: Literal["encoder", "both"] = "encoder"
    """What the autoencoder's step trains: the encoder alone (the paper on photos) or the generator too (on MNIST)."""
    distance: float = 1.0
    """Weight of the latent-data distance, lambda_r."""
    penalty: float = 0.5
    """Weight of the gradient penalty, lambda_p."""
    branches: Literal["plain", "distance"] = "plain"
    """The generator's loss on DAG's branches: the plain adversarial one, or a score distance as on the main head."""

    def __post_init__(self) -> None:
        at_least(0, "model.distgan", self, "distance", "penalty")


@dataclass(frozen=True)
class CycleGANConfig:
    """Settings of the family `cyclegan`."""

    cycle: float = 10.0
    """Weight of the error after translating there and back."""
    identity: float = 5.0
    """Weight of the change made to an image that is already in the target domain."""
    history: int = 50
    """Earlier fakes kept for each critic; 0 keeps none."""
    zoom: float = 1.0
    """Training images are enlarged this much, up to 2, and cropped back at random. The paper uses 286/256."""

    def __post_init__(self) -> None:
        at_least(0, "model.cyclegan", self, "cycle", "identity", "history")
        if not 1 <= self.zoom <= 2:
            raise FruganError(f"--model.cyclegan.zoom must be 1 to 2, not {self.zoom}")


@dataclass(frozen=True)
class SelfSupervisionConfig:
    """A rotation task added to the family `gan` or `distgan`."""

    task: Literal["none", "rotation", "multiclass"] = "none"
    """SS-GAN's four classes, or SS-DistGAN's five, of which the last is "fake"."""
    critic_weight: float = 1.0
    """Weight of the task in the critic's loss."""
    generator_weight: float = 0.2
    """Weight of the task in the generator's loss."""

    def __post_init__(self) -> None:
        at_least(0, "model.self-supervision", self, "critic_weight", "generator_weight")


@dataclass(frozen=True)
class ProjectedConfig:
    """A second critic, on the frozen features of a network that was trained on ImageNet."""

    network: Literal["none", "auto", "resnet18"] = "none"
    """auto is resnet18 (47 MB, downloaded once or read from --judge.weights), or none if that cannot be had."""
    weight: float = 1.0
    """Its weight in the generator's loss, beside the ordinary critic's 1."""
    rate: float = 3e-3
    """Its learning rate. Below the generator's, the generator outruns it and paints blotches."""
    zoom: int | None = None
    """How many times the images are enlarged for it, so that it sees finer detail. Default: by budget and size."""
    deep: bool | None = None
    """Also read the network's last stage, and judge each feature map as a whole. Default: by the budget."""

    def __post_init__(self) -> None:
        at_least(0, "projected", self, "weight", "rate")
        if self.zoom is not None and not 1 <= self.zoom <= 8:
            raise FruganError(f"--projected.zoom must be 1 to 8, not {self.zoom}")


@dataclass(frozen=True)
class ModelConfig:
    """The model family and its networks."""

    family: Literal["gan", "distgan", "cyclegan"] = "gan"
    """The host model."""
    network: Network = "fast"
    """The generator and critic. The family `cyclegan` has its own generators, and takes only the critic from here."""
    width: int | None = None
    """Base channel count of the generator. Default: the paper's, or for `fast` one that suits the budget."""
    critic_width: int | None = None
    """Base channel count of the critic. Default: as for the generator (a quarter of that for `tiny`)."""
    depth: int | None = None
    """Residual layers at each resolution of the `fast` generator. Default: 0 or 1, by the budget."""
    latent: int = 128
    """Size of the generator's random input."""
    class_gain: float = 0.0
    """How fast each class learns its own scale and shift in every layer of the `fast` generator; 0 gives it none.
    Higher values part the classes sooner, and leave less variety within each."""
    distgan: DistGANConfig = DistGANConfig()
    cyclegan: CycleGANConfig = CycleGANConfig()
    self_supervision: SelfSupervisionConfig = SelfSupervisionConfig()

    def __post_init__(self) -> None:
        at_least(1, "model", self, "width", "critic_width", "latent")
        at_least(0, "model", self, "depth", "class_gain")
