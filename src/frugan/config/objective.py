"""What the two players minimise, and what the critic is shown."""

from dataclasses import dataclass
from typing import Literal

from frugan.config.schema import at_least, flag
from frugan.errors import FruganError

TransformName = Literal[
    "rotation", "flipping", "fliprot", "dihedral", "translation", "translation_all", "cropping", "cropping_all",
    "color", "random_translation", "random_cutout",
    "rot90", "rot180", "rot270", "flip_lr", "flip_ud", "flip_both", "transpose", "antitranspose",
    "shift_up", "shift_down", "shift_left", "shift_right", "crop_tl", "crop_tr", "crop_bl", "crop_br",
    "invert", "hue120", "hue240",
]  # fmt: skip

_POLICIES = {"diffaugment": ("color", "translation", "cutout"), "ada": ("blit", "geometry", "color")}


@dataclass(frozen=True)
class ObjectiveConfig:
    """The loss, how real and fake images meet in it, and the critic's regularisers (a weight of 0 is off)."""

    loss: Literal["standard", "saturating", "least_squares", "least_squares_01", "hinge", "wasserstein"] = "standard"
    """`standard` is the non-saturating log loss; `least_squares_01` is CycleGAN's, with targets 1 and 0."""
    formulation: Literal["plain", "rgan", "ragan", "comgan", "pacgan", "reference"] = "plain"
    """What the critic judges: one image, a difference, a comparison, a pack, or an image beside a real one."""
    comparator: Literal["concatenation", "subtraction", "attention"] = "concatenation"
    """How `comgan` compares images."""
    comparative: Literal["real", "fake", "same"] = "real"
    """What the generator's step compares a fake with: a real (ComGAN), another fake (ComFakeGAN) or itself."""
    comparatives: int = 1
    """How many opponents `comgan` compares each image with."""
    pack: int = 2
    """Images in each pack of `pacgan`."""
    equality: float = 0.0
    """Weight of equality regularisation: two reals, or two fakes, should score alike. The paper uses 1."""
    equality_form: Literal["auto", "pair", "difference", "mean"] = "auto"
    """`auto` is `pair` for a critic of pairs and `mean` for a critic of single images."""
    rf: float = 0.0
    """Weight of the rf regulariser: a real and a fake together should be neutral. For PacGAN or plain WGAN."""
    distance: Literal["auto", "ce", "l2", "l1"] = "auto"
    """How equality and rf measure distance from neutral. `auto` is `ce` for the log losses and `l2` otherwise."""
    gradient_penalty: float = 0.0
    """Weight of WGAN-GP's penalty; usually 10."""
    r1: float = 0.0
    """gamma of the penalty on the critic's slope at real images."""
    r2: float = 0.0
    """gamma of the same at fake images."""
    lazy: int = 1
    """Apply the gradient penalty, R1 and R2 only once in this many steps, at that many times the weight."""
    lecam: float = 0.0
    """Weight of LeCam regularisation; 0.3 is usual."""
    lecam_start: int = 1000
    """Critic steps before LeCam acts."""

    def __post_init__(self) -> None:
        at_least(0, "objective", self, "equality", "rf", "gradient_penalty", "r1", "r2", "lecam", "lecam_start")
        at_least(1, "objective", self, "comparatives", "lazy")
        at_least(2, "objective", self, "pack")
        self._check_formulation()
        if self.equality:
            self._check_equality()
        packs_of_two = self.formulation == "pacgan" and self.pack == 2
        if self.rf and not (packs_of_two or (self.formulation, self.loss) == ("plain", "wasserstein")):
            raise FruganError(
                "--objective.rf needs --objective.formulation pacgan with --objective.pack 2, "
                "or plain with --objective.loss wasserstein; otherwise set it to 0"
            )

    @property
    def arity(self) -> int:
        """How many images the critic takes at once."""
        if self.formulation == "comgan" and self.comparator != "subtraction":
            return 1 + self.comparatives
        return {"pacgan": self.pack, "reference": 2}.get(self.formulation, 1)

    def _check_formulation(self) -> None:
        applies_to = {
            "comparator": ("comgan",),
            "comparatives": ("comgan",),
            "comparative": ("comgan", "rgan", "ragan"),
            "pack": ("pacgan",),
        }
        for name, formulations in applies_to.items():
            default = getattr(ObjectiveConfig, name)
            if getattr(self, name) != default and self.formulation not in formulations:
                raise FruganError(
                    f"{flag('objective', name)} {getattr(self, name)} needs --objective.formulation "
                    f"{' or '.join(formulations)}; with {self.formulation}, set it to {default}"
                )
        if self.comparator == "attention" and self.comparatives > 1:
            raise FruganError("--objective.comparator attention compares two images: set --objective.comparatives 1")

    def _check_equality(self) -> None:
        if self.formulation == "pacgan":
            raise FruganError("a pack of reals is not neutral: set --objective.equality 0, and try --objective.rf")
        if self.formulation == "reference":
            raise FruganError("--objective.formulation reference calls two reals real: set --objective.equality 0")
        if self.arity > 2:
            raise FruganError("--objective.equality compares two images: set it to 0, or --objective.comparatives 1")
        if self.equality_form != "auto" and (self.equality_form == "pair") != (self.arity == 2):
            critic = "pairs" if self.arity == 2 else "single images"
            raise FruganError(
                f"--objective.equality-form {self.equality_form} does not suit a critic of {critic}: set it to auto"
            )


@dataclass(frozen=True)
class AugmentConfig:
    """Fixed transforms under one of the DAG paper's schemes, and random augmentation beneath them."""

    scheme: Literal["none", "da", "ida", "md", "dag"] = "none"
    """`dag`: a head for each transform. Baselines: transform reals (`da`), both (`ida`), or only add heads (`md`)."""
    transforms: tuple[TransformName, ...] = ("rotation",)
    """The scheme's families or single transforms. Those that do not fit the images' shape are left out."""
    mode: Literal["sampled", "exact"] = "sampled"
    """`sampled` shows each image under one transform, at the cost of a plain step; `exact` shows it under all."""
    weighting: Literal["equal", "eq33", "eq9", "per_family", "extra_identity_head"] = "equal"
    """How the heads of `dag` and `md` are weighted. The paper's experiments use its Eq. 33."""
    identity_share: float | None = None
    """Under `equal` weighting, the share of the untransformed images, 0 to 1. Default: that of any other view."""
    lambda_d: float = 0.2
    """Weight of the branches in the critic's loss, lambda_u, under every weighting but `equal`."""
    lambda_g: float = 0.2
    """The same in the generator's loss, lambda_v."""
    family_weights: tuple[float, ...] = ()
    """A factor for each entry of `transforms`, under `per_family` or `extra_identity_head`. Default: all 1."""
    minus_g: bool = False
    """The paper's "-G": the generator learns from the untransformed head alone."""
    sharing: Literal["none", "half", "heads", "all"] = "heads"
    """What the branches share: nothing, half the trunk, all but the heads, or everything."""
    resize: Literal["bilinear", "nearest"] = "bilinear"
    """How crops are enlarged."""
    keep_duplicates: bool = False
    """Keep a transform that two families have in common twice, as the paper's K = 7 and K = 10 do."""
    random: Literal["none", "auto", "shift", "diffaugment", "ada"] = "none"
    """Random augmentation of reals and fakes, applied before the scheme's transforms. `shift` only moves them.
    `auto` is `shift`, or `none` for aligned images such as scans, whose layout the critic should see exactly."""
    policy: tuple[Literal["color", "translation", "cutout", "blit", "geometry"], ...] = ()
    """Its parts: color, translation, cutout (`diffaugment`) or blit, geometry, color (`ada`). Default: all three."""
    ada_target: float = 0.6
    """The mean sign of real scores that ADA steers towards."""
    ada_images: int = 500_000
    """ADA's speed: the real images it takes for the probability to move from 0 to 1."""
    ada_probability: float | None = None
    """Hold ADA's probability at this value. Default: adapt it."""

    def __post_init__(self) -> None:
        at_least(0, "augment", self, "lambda_d", "lambda_g")
        at_least(1, "augment", self, "ada_images")
        for name in ("identity_share", "ada_target"):
            value = getattr(self, name)
            if value is not None and not 0 < value < 1:
                raise FruganError(f"{flag('augment', name)} must lie between 0 and 1, not {value}")
        if self.ada_probability is not None and not 0 <= self.ada_probability <= 1:
            raise FruganError(f"--augment.ada-probability must be 0 to 1, not {self.ada_probability}")
        if self.random in _POLICIES and not set(self.policy) <= set(parts := _POLICIES[self.random]):
            raise FruganError(f"with --augment.random {self.random}, --augment.policy takes {', '.join(parts)}")
        if self.scheme != "none":
            self._check_scheme()

    def _check_scheme(self) -> None:
        if not self.transforms:
            raise FruganError(f"--augment.scheme {self.scheme} needs --augment.transforms, such as rotation")
        if self.scheme in ("da", "ida") and (self.minus_g or self.sharing in ("none", "half")):
            setting = "--augment.minus-g" if self.minus_g else f"--augment.sharing {self.sharing}"
            raise FruganError(f"{setting} needs several heads: use --augment.scheme dag or md")
        if self.scheme in ("da", "ida") and self.weighting != "equal":
            raise FruganError(f"--augment.scheme {self.scheme} mixes its views evenly: set --augment.weighting equal")
        if self.scheme == "md" and self.sharing == "all":
            raise FruganError("--augment.scheme md with one head is a plain GAN: set --augment.sharing heads")
        usual = AugmentConfig.lambda_d, AugmentConfig.lambda_g
        if self.weighting == "equal" and (self.lambda_d, self.lambda_g) != usual:
            raise FruganError(
                "equal weights have no lambda: set --augment.weighting eq33, "
                f"or leave --augment.lambda-d and --augment.lambda-g at {usual[0]}"
            )
        if self.identity_share is not None and self.weighting != "equal":
            raise FruganError("--augment.identity-share needs --augment.weighting equal; the others use the lambdas")
        if self.family_weights and self.weighting not in ("per_family", "extra_identity_head"):
            raise FruganError("--augment.family-weights needs --augment.weighting per_family or extra_identity_head")
        usable = all(0 < weight < float("inf") for weight in self.family_weights)
        if not usable or len(self.family_weights) not in (0, len(self.transforms)):
            raise FruganError("--augment.family-weights takes one positive number for each of --augment.transforms")
