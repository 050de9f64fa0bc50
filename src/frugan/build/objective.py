"""The objective that a run's settings describe."""

from typing import Any

from frugan.adversary import AUGMENTATIONS, Adversary
from frugan.augment import ADA, Augmentation, DiffAugment, Shift
from frugan.config.objective import AugmentConfig, ObjectiveConfig
from frugan.errors import FruganError
from frugan.formulations import FORMULATIONS, RGAN, ComGAN, Formulation, PacGAN, RaGAN
from frugan.regularizers import R1, R2, RF, Equality, GradientPenalty, LeCam, Regularizer


def build_adversary(
    objective: ObjectiveConfig, augment: AugmentConfig, *, shape: tuple[int, int, int], batch: int
) -> Adversary:
    """The objective for batches of ``batch`` images of ``shape`` (C, H, W), whose sampler keeps classes in runs."""
    signed = objective.formulation == "plain" and objective.loss != "wasserstein"
    if augment.random == "ada" and augment.ada_probability is None and not signed:
        cause = "loss wasserstein" if objective.formulation == "plain" else f"formulation {objective.formulation}"
        raise FruganError(
            f"ADA steers by the sign of the real scores, which means nothing with --objective.{cause}: "
            "set --augment.ada-probability, or use --augment.random diffaugment"
        )
    adversary = Adversary(
        objective.loss, _formulation(objective), _scheme(augment, shape), _regularizers(objective), check_labels=False
    )
    try:
        adversary.check_batch(batch, *shape[1:])
    except FruganError as error:
        raise FruganError(f"--optim.batch: {error}") from None
    return adversary


def _formulation(objective: ObjectiveConfig) -> Formulation:
    if objective.formulation in ("comgan", "rgan"):
        kind = ComGAN if objective.arity > 1 else RGAN
        return kind(objective.comparative, objective.comparatives)
    if objective.formulation == "ragan":
        return RaGAN(objective.comparative)
    return PacGAN(objective.pack) if objective.formulation == "pacgan" else FORMULATIONS[objective.formulation]


def _regularizers(objective: ObjectiveConfig) -> list[Regularizer]:
    every = (
        Equality(objective.equality, form=objective.equality_form, distance=objective.distance),
        RF(objective.rf, distance=objective.distance),
        GradientPenalty(objective.gradient_penalty, every=objective.lazy),
        R1(objective.r1, every=objective.lazy),
        R2(objective.r2, every=objective.lazy),
        LeCam(objective.lecam, start=objective.lecam_start),
    )
    return [regularizer for regularizer in every if regularizer.weight]


def _random(augment: AugmentConfig) -> Augmentation:
    if augment.random in ("shift", "auto"):
        return Shift()
    if augment.random == "ada":
        return ADA(
            augment.policy or ADA.PARTS,
            target=augment.ada_target,
            images=augment.ada_images,
            probability=augment.ada_probability,
        )
    return DiffAugment(augment.policy or DiffAugment.PARTS) if augment.random == "diffaugment" else Augmentation()


def _scheme(augment: AugmentConfig, shape: tuple[int, int, int]) -> Augmentation:
    if augment.scheme == "none":
        return _random(augment)
    names = ["mode", "identity_share", "resize", "keep_duplicates", "minus_g"]
    if augment.weighting != "equal":
        names += ["weighting", "lambda_d", "lambda_g", "family_weights"]
    options: dict[str, Any] = {name: getattr(augment, name) for name in names}
    if augment.scheme in ("dag", "md"):
        options["shared_head"] = augment.sharing == "all"
    try:
        return AUGMENTATIONS[augment.scheme](augment.transforms, over=_random(augment), shape=shape, **options)
    except FruganError as error:
        raise FruganError(f"--augment.transforms: {error}") from None
