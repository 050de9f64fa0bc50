"""Settings become generators, critics and encoders."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from torch import nn

from frugan.config.model import ModelConfig
from frugan.errors import FruganError
from frugan.nets import biggan, cycle, dcgan, fast, resnet
from frugan.nets.blocks import Flatten, Shape, UniformPrior, output_shape
from frugan.nets.comparator import AttentionComparator
from frugan.nets.critic import HeadedCritic, Heads
from frugan.nets.layers import SpectralNorm
from frugan.nets.sharing import BranchedCritic, midpoint

Trunk = Callable[[Shape, int], nn.Sequential]
"""From an image shape and a width to stages, of which the last pools a feature map to ``[N, P, F]``."""


@dataclass(frozen=True)
class Backbone:
    """A generator and a critic that belong together."""

    generator: Callable[..., nn.Module] | None
    """From shape, latent, classes and width. None if the backbone makes no images from noise."""
    trunk: Trunk
    encoder: Trunk | None = None
    """Dist-GAN's, if it is not the critic's trunk."""
    width: int = 64
    critic_share: float = 1.0
    """The critic's default width, as a share of the generator's."""
    shared_projection: bool = False
    """Whether all heads share one class embedding and have no other, as in the DAG paper's BigGAN."""


BACKBONES = {
    "fast": Backbone(fast.FastGenerator, fast.fast_trunk, width=32),
    "dcgan": Backbone(dcgan.dcgan_generator, dcgan.dcgan_trunk),
    "deep-conv": Backbone(dcgan.deep_generator, dcgan.deep_trunk),
    "tiny": Backbone(dcgan.tiny_generator, dcgan.tiny_trunk, dcgan.tiny_encoder, width=8, critic_share=0.25),
    "resnet": Backbone(resnet.resnet_generator, resnet.spectral_trunk, resnet.resnet_encoder),
    "resnet-distgan": Backbone(
        partial(resnet.resnet_generator, slope=0.5), resnet.distgan_trunk, resnet.resnet_encoder
    ),
    "resnet-comgan": Backbone(
        partial(resnet.resnet_generator, scheme=nn.init.orthogonal_), resnet.comgan_trunk, resnet.resnet_encoder
    ),
    "biggan": Backbone(biggan.biggan_generator, biggan.biggan_trunk, resnet.resnet_encoder, shared_projection=True),
    "cyclegan": Backbone(None, cycle.patch_trunk),
}


def _width(model: ModelConfig) -> int:
    return model.width or BACKBONES[model.network].width


def build_generator(model: ModelConfig, shape: Shape, classes: int) -> nn.Module:
    """The network that is averaged and shipped. ``classes`` is 0 for an unconditional one."""
    if model.family == "cyclegan":
        return cycle.TwoWay(shape, _width(model))
    make = BACKBONES[model.network].generator
    if make is None:
        raise FruganError(f"--model.network {model.network} translates images: it needs --model.family cyclegan")
    options = {"class_gain": model.class_gain, "depth": model.depth or 0} if model.network == "fast" else {}
    generator = make(shape, model.latent, classes, _width(model), **options)
    return UniformPrior(generator) if model.family == "distgan" else generator


def build_encoder(model: ModelConfig, shape: Shape) -> nn.Module:
    """Dist-GAN's map from images to latents."""
    backbone = BACKBONES[model.network]
    stages = nn.Sequential(*(backbone.encoder or backbone.trunk)(shape, _width(model))[:-1], Flatten())
    dense = nn.Linear(output_shape(stages, shape)[-1], model.latent)
    nn.init.xavier_uniform_(dense.weight)
    return stages.extend([dense, nn.Flatten()])


def build_critic(
    model: ModelConfig,
    shape: Shape,
    classes: int,
    *,
    heads: int = 1,
    arity: int = 1,
    attention: bool = False,
    sharing: str = "heads",
) -> HeadedCritic | BranchedCritic:
    """A critic of ``arity`` images at once, joined by concatenation or by ``attention``.

    ``sharing`` "none" and "half" give each of ``heads`` branches a whole trunk, or the second half of one.
    """
    backbone = BACKBONES[model.network]
    width = model.critic_width or max(int(_width(model) * backbone.critic_share), 1)
    stacked = (shape[0] * arity, *shape[1:])

    def halves() -> tuple[nn.Sequential, nn.Sequential]:
        stages = backbone.trunk(shape if attention else stacked, width)
        front, back = stages[: midpoint(stages)], stages[midpoint(stages) :]
        if attention:
            channels = output_shape(front, shape)[0]
            front = nn.Sequential(AttentionComparator(front, channels, arity, normalised=is_normalised(front)))
        return front, back

    front, back = halves()
    whole = nn.Sequential(*front, *back)
    features, own = output_shape(whole, stacked)[-1], not backbone.shared_projection
    make_heads = partial(Heads, features, classes=classes, normalised=is_normalised(whole), own_projection=own)
    if heads == 1 or sharing not in ("none", "half"):
        return HeadedCritic(whole, make_heads(heads))
    copies = [(front, back), *(halves() for _ in range(heads - 1))]
    shared = front if sharing == "half" else nn.Identity()
    tails = [second if sharing == "half" else nn.Sequential(*first, *second) for first, second in copies]
    return BranchedCritic(shared, [HeadedCritic(tail, make_heads(1)) for tail in tails])


def is_normalised(network: nn.Module) -> bool:
    """Whether ``network`` has spectral norm, which layers added to it then need too."""
    return any(isinstance(layer, SpectralNorm) for layer in network.modules())
