"""Use the objective with a discriminator and a training loop of your own."""

from frugan.dropin.critic import AdaptedCritic, as_critic
from frugan.dropin.sampler import ClassRuns

__all__ = ["AdaptedCritic", "ClassRuns", "as_critic"]
