"""Settings become a model family."""

from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from frugan import pretrained
from frugan.adversary import Adversary
from frugan.build.networks import build_critic, build_encoder, build_generator, is_normalised
from frugan.build.objective import build_adversary
from frugan.config import Config
from frugan.errors import FruganError
from frugan.families.cyclegan import CycleGAN, History
from frugan.families.distgan import DistGAN, Form
from frugan.families.gan import GAN
from frugan.families.projected import Projected
from frugan.families.self_supervision import TURNS, MulticlassTask, RotationTask, Task
from frugan.nets.blocks import Shape, UniformPrior, initialised
from frugan.nets.critic import HeadedCritic
from frugan.nets.cycle import TwoWay
from frugan.nets.projected import RESNET, SMALLEST_SIDE, FeatureCritic, FrozenFeatures
from frugan.nets.sharing import BranchedCritic
from frugan.types import Family

AnyCritic = HeadedCritic | BranchedCritic

_TASKS = {"rotation": (RotationTask, TURNS), "multiclass": (MulticlassTask, TURNS + 1)}


def build_family(config: Config, shape: Shape, classes: int) -> Family:
    """All that ``config`` trains, for images of ``shape``. ``classes`` is 0 for an unconditional model.

    A CycleGAN ignores it: its two classes are its domains.
    """
    model = config.model
    for name in FAMILIES.keys() - {"gan", model.family}:
        if getattr(model, name) != getattr(type(model), name):
            raise FruganError(f"the --model.{name}.* settings need --model.family {name}, not {model.family}")
    family = FAMILIES[model.family](config, shape, classes)
    if config.projected.network != "none" and config.suits_projected:
        assert isinstance(family, GAN)
        family.projected = _projected(config, family, shape, classes)
    return family


def _projected(config: Config, family: GAN, shape: Shape, classes: int) -> Projected:
    resnet = pretrained.timm_network(RESNET, config.judge.weights)
    zoom, deep = max(config.projected.zoom or 1, -(-SMALLEST_SIDE // min(shape[1:]))), bool(config.projected.deep)
    features = FrozenFeatures(resnet, zoom, deep)
    shapes: list[Any] = [each.shape[1:] for each in features(torch.zeros(1, *shape))]
    critic = FeatureCritic(shapes, family.adversary.num_heads, classes, deep)
    return Projected(features, critic, family.adversary, config.projected.weight, shift=config.augment.random == "none")


def _gan(config: Config, shape: Shape, classes: int) -> Family:
    generator = build_generator(config.model, shape, classes)
    critic, adversary = _judged(config, shape, classes)
    task, optim = _task(config, shape, critic, adversary), config.optim
    return GAN(generator, critic, adversary, config.model.latent, optim.critic_steps, optim.shared_pass, task)


def _distgan(config: Config, shape: Shape, classes: int) -> Family:
    settings, loss = config.model.distgan, config.objective.loss
    if config.objective.comparative != "real":
        raise FruganError("Dist-GAN's generator matches the scores of real images: set --objective.comparative real")
    generator = build_generator(config.model, shape, classes)
    assert isinstance(generator, UniformPrior)
    critic, adversary = _judged(config, shape, classes)
    reference = Form(root_mean_square=True, squashed=loss == "hinge", steady=adversary.loss.logistic)
    return DistGAN(
        generator,
        critic,
        adversary,
        config.model.latent,
        config.optim.critic_steps,
        config.optim.shared_pass,
        _task(config, shape, critic, adversary),
        encoder=build_encoder(config.model, shape),
        features=partial(_features, critic, adversary.arity, False),
        form=reference if settings.form == "reference" else Form(),
        distance=settings.distance,
        penalty=settings.penalty,
        trains_decoder=settings.autoencoder == "both",
        branch_distance=settings.branches == "distance",
    )


def _cyclegan(config: Config, shape: Shape, classes: int) -> Family:
    settings = config.model.cyclegan
    if config.model.self_supervision.task != "none":
        raise FruganError("CycleGAN has no rotation task: set --model.self-supervision.task none")
    if config.optim.batch == 1 and config.objective.comparative == "fake":
        raise FruganError("--objective.comparative fake needs a second fake: set --optim.batch to 2 or more")
    generator = build_generator(config.model, shape, 0)
    assert isinstance(generator, TwoWay)
    critics, adversaries = zip(*(_judged(config, shape, 0) for _ in range(2)), strict=True)
    return CycleGAN(
        generator,
        critics,
        adversaries,
        [History(settings.history, shape) for _ in range(2)],
        cycle=settings.cycle,
        identity=settings.identity,
        zoom=settings.zoom,
        critic_steps=config.optim.critic_steps,
        shared_pass=config.optim.shared_pass,
    )


FAMILIES = {"gan": _gan, "distgan": _distgan, "cyclegan": _cyclegan}


def _judged(config: Config, shape: Shape, classes: int) -> tuple[AnyCritic, Adversary]:
    assert config.optim.batch is not None
    adversary = build_adversary(config.objective, config.augment, shape=shape, batch=config.optim.batch)
    critic = build_critic(
        config.model,
        shape,
        classes,
        heads=adversary.num_heads,
        arity=adversary.arity,
        attention=config.objective.comparator == "attention",
        sharing=config.augment.sharing,
    )
    return critic, adversary


def _features(critic: AnyCritic, arity: int, pooled: bool, images: Tensor) -> Tensor:
    """A critic of several images gets the same one in every slot."""
    stacked = images if arity == 1 else images.repeat(1, 1, arity, 1, 1)
    return critic.features(stacked, pooled=pooled).to(images.dtype)


def _task(config: Config, shape: Shape, critic: AnyCritic, adversary: Adversary) -> Task | None:
    settings = config.model.self_supervision
    if settings.task == "none":
        return None
    if shape[1] != shape[2]:
        raise FruganError(
            f"the rotation task needs square images, not {shape[1]}x{shape[2]}: "
            "give one number as --size, or set --model.self-supervision.task none"
        )
    kind, outputs = _TASKS[settings.task]
    # SS-GAN's head reads what the critic's own does, and SS-DistGAN's the whole feature map.
    features = partial(_features, critic, adversary.arity, kind is RotationTask)
    with torch.no_grad():
        head = nn.Linear(features(torch.zeros(1, 2, *shape)).shape[-1], outputs)
    initialised(head, nn.init.xavier_uniform_, normalised=is_normalised(critic))
    return kind(features, head, settings.critic_weight, settings.generator_weight)
