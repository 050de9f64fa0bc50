"""Settings become a model family."""

from frugan.build.networks import build_critic, build_generator
from frugan.build.objective import build_adversary
from frugan.config import Config
from frugan.families.gan import GAN
from frugan.nets.blocks import Shape
from frugan.types import Family


def build_family(config: Config, shape: Shape, classes: int) -> Family:
    """All that ``config`` trains, for images of ``shape``. ``classes`` is 0 for an unconditional model."""
    model, optim = config.model, config.optim
    adversary = build_adversary(config.objective, config.augment, shape=shape, batch=optim.batch)
    critic = build_critic(model, shape, classes, heads=adversary.num_heads, arity=adversary.arity)
    generator = build_generator(model, shape, classes)
    return GAN(generator, critic, adversary, model.latent, optim.critic_steps, optim.shared_pass)
