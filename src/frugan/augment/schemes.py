"""DAG and its baselines DA, IDA and MD (Tran et al., "On Data Augmentation for GAN Training", 2021)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, get_args

import torch
from torch import Tensor, nn

from frugan.augment.bank import Bank
from frugan.augment.transforms import IDENTITY, Resize, Shape, Transform, family, fits
from frugan.augment.views import Augmentation, Views, spread
from frugan.augment.weighting import Weighting, head_weights
from frugan.errors import FruganError
from frugan.types import Player

Mode = Literal["sampled", "exact"]
Transforms = str | Transform | Sequence[str | Transform]

SMALLEST_BLOCK = 4
"""Images, or runs of neighbours, in a block of sampled mode: batch statistics need a few."""


@dataclass(frozen=True)
class _Branches:
    """The branches that carry weight for one player, on images of one shape."""

    bank: Bank
    order: Tensor
    heads: Tensor
    weights: Tensor
    total: float
    bounds: Tensor
    """Where one branch's share of [0, 1) ends and the next begins."""


class DAG(Augmentation):
    """Head k of the critic judges T_k(real) against T_k(fake), so no transform leaks into the generator.

    The loss is ``sum_k w_k l_k``, with T_1 the identity. Exact mode shows every image in every view. Sampled mode
    cuts the batch into equal blocks and draws a view for each with probability proportional to w_k: the same
    expected gradient at the price of a plain step.

    Args:
        transforms: Names of families or transforms, or differentiable functions of images ``[B, C, H, W]``.
        mode: "sampled" or "exact".
        weighting: See `frugan.augment.weighting.head_weights`. The paper's experiments use "eq33".
        identity_share: The untransformed view's weight under "equal" weighting. Default: 1/K.
        lambda_d: The paper's lambda_u, for the other weightings.
        lambda_g: The paper's lambda_v.
        family_weights: A factor for each of ``transforms``, under "per_family" or "extra_identity_head".
        minus_g: The paper's "-G": the generator learns from the untransformed head alone.
        shared_head: Score all views with one head (the paper's sharing mode "all").
        resize: How crops are enlarged.
        keep_duplicates: Keep a transform that two families share twice, as the paper's K = 7 and K = 10 do.
        over: A random augmentation, such as `DiffAugment` or `ADA`, to apply first.
        shape: The images' (C, H, W). Transforms that do not fit (quarter turns unless square, hue turns unless in
            colour) are always left out; given the shape, they get no idle head either.

    Example:
        >>> DAG(["rotation", "cropping"]).num_heads
        7
    """

    transforms_real = True
    transforms_fake = True

    def __init__(
        self,
        transforms: Transforms = "rotation",
        *,
        mode: Mode = "sampled",
        weighting: Weighting = "equal",
        identity_share: float | None = None,
        lambda_d: float = 0.2,
        lambda_g: float = 0.2,
        family_weights: Sequence[float] = (),
        minus_g: bool = False,
        shared_head: bool = False,
        resize: Resize = "bilinear",
        keep_duplicates: bool = False,
        over: Augmentation | None = None,
        shape: Shape | None = None,
    ) -> None:
        super().__init__()
        self.mode, self.weighting, self.resize = mode, weighting, resize
        self.identity_share, self.minus_g, self.shared_head = identity_share, minus_g, shared_head
        self.lambdas = {"d": lambda_d, "g": lambda_g}
        self.over = Augmentation() if over is None else over
        self.families = _families(transforms, keep_duplicates, shape)
        if weighting == "extra_identity_head":
            self.families = [[IDENTITY, *members] if members else [] for members in self.families]
        everything = (transform for members in self.families for transform in members)
        self.owned = nn.ModuleList(transform for transform in everything if isinstance(transform, nn.Module))
        self.family_weights = list(family_weights) or [1.0] * len(self.families)
        self.num_heads = 1 if shared_head else 1 + sum(map(len, self.families))
        self._prepared: dict[Any, _Branches] = {}
        self._check_settings(bool(family_weights))

    @property
    def reads_scores(self) -> bool:
        return self.over.reads_scores

    def observe(self, real_scores: Tensor, images: int) -> None:
        self.over.observe(real_scores, images)

    def check_size(self, height: int, width: int) -> None:
        _fitting(self.families, (3, height, width))

    def draw(self, like: Tensor, player: Player, neighbours: int = 1) -> Views:
        branches = self._branches(like, player)
        if self.mode == "exact" or len(branches.order) == 1:
            blocks, chosen, heads, weights = 1, branches.order, branches.heads, branches.weights
        else:
            blocks = _block_count(len(like), len(branches.order), neighbours)
            # Evenly spaced points on a circle, turned at random: each block's branch has the right distribution,
            # and the blocks together cover the branches as evenly as they can.
            points = torch.rand(1, device=like.device) + torch.arange(blocks, device=like.device) / blocks
            chosen = torch.bucketize(points.frac(), branches.bounds, right=True)
            heads = branches.heads.index_select(0, chosen)
            weights = branches.weights.new_full((blocks,), branches.total / blocks)

        def plain(images: Tensor) -> Tensor:
            return spread(self.over(images), blocks, len(chosen))

        def transformed(images: Tensor) -> Tensor:
            return branches.bank.apply(plain(images), chosen, in_order=chosen is branches.order)

        real, fake = (transformed if side else plain for side in (self.transforms_real, self.transforms_fake))
        return Views(real, fake, heads, weights, blocks)

    def _branches(self, like: Tensor, player: Player) -> _Branches:
        key = (player, like.shape[1:], like.dtype, like.device)
        if key not in self._prepared:
            with torch.inference_mode(False):  # Tables first built during validation must serve training too.
                self._prepared[key] = self._prepare(like, player)
        return self._prepared[key]

    def _prepare(self, like: Tensor, player: Player) -> _Branches:
        transforms = [IDENTITY, *(transform for members in self.families for transform in members)]
        families = self.families
        if not self.transforms_real:
            transforms = [IDENTITY] * len(transforms)
        elif like.ndim == 4:
            families = _fitting(families, tuple(like.shape[1:]))  # type: ignore[arg-type]
        elif not all(callable(transform) or transform == IDENTITY for transform in transforms):
            raise FruganError(f"the built-in transforms need images [B, C, H, W], not {[*like.shape]}")
        kept = [IDENTITY, *(transform for members in families for transform in members)]
        heads = [head for head, transform in enumerate(transforms) if transform in kept]
        sizes = [len(members) for members in families]
        weights = head_weights(self.weighting, sizes, self.lambdas[player], self.family_weights, self.identity_share)
        if player == "g" and self.minus_g:
            heads, weights = [0], [1.0]
        heads = [head for head, weight in zip(heads, weights, strict=True) if weight]
        shares = torch.tensor([weight for weight in weights if weight], dtype=torch.float64)
        return _Branches(
            Bank([transforms[head] for head in heads], like, self.resize),
            torch.arange(len(heads), device=like.device),
            torch.tensor([0 if self.shared_head else head for head in heads], device=like.device),
            shares.to(torch.promote_types(like.dtype, torch.float32)).to(like.device),
            sum(weights),
            (shares.cumsum(0) / shares.sum())[:-1].float().to(like.device),
        )

    def _check_settings(self, has_family_weights: bool) -> None:
        for name, kind in {"mode": Mode, "weighting": Weighting, "resize": Resize}.items():
            if getattr(self, name) not in get_args(kind):
                raise FruganError(f"{name} must be one of {', '.join(get_args(kind))}, not {getattr(self, name)!r}")
        if self.identity_share is not None and not (self.weighting == "equal" and 0 < self.identity_share < 1):
            raise FruganError("identity_share must lie between 0 and 1, and needs weighting='equal'")
        if self.weighting == "equal" and self.lambdas != {"d": 0.2, "g": 0.2}:
            raise FruganError("equal weighting has no lambda: pass weighting='eq33', or use identity_share or minus_g")
        if has_family_weights and self.weighting not in ("per_family", "extra_identity_head"):
            raise FruganError("family_weights needs weighting='per_family' or 'extra_identity_head'")
        if len(self.family_weights) != len(self.families) or not min(*self.family_weights, *self.lambdas.values()) >= 0:
            raise FruganError("give one family weight for each entry of transforms, and no negative weight or lambda")
        if not isinstance(self.over, Augmentation) or isinstance(self.over, DAG):
            raise FruganError("over takes DiffAugment() or ADA(); to combine families, list them in transforms")


class MD(DAG):
    """Multiple discriminators: as many heads as `DAG` would have, all on untransformed images."""

    transforms_real = transforms_fake = False


class IDA(DAG):
    """One head on an even mix of transformed reals and fakes. The generator may learn any of the views."""

    def __init__(self, transforms: Transforms = "rotation", **options: Any) -> None:
        super().__init__(transforms, weighting="equal", shared_head=True, **options)


class DA(IDA):
    """Classical augmentation: only the reals are transformed, so the generator learns the transformed images."""

    transforms_fake = False


def _families(transforms: Transforms, keep_duplicates: bool, shape: Shape | None) -> list[list[Transform]]:
    entries = transforms if isinstance(transforms, Sequence) and not isinstance(transforms, str) else [transforms]
    families: list[list[Transform]] = []
    for entry in entries:
        seen = [] if keep_duplicates else [transform for members in families for transform in members]
        families.append([transform for transform in family(entry) if transform not in seen])
    if not families:
        raise FruganError("transforms is empty: name a family, such as 'rotation'")
    return families if shape is None else _fitting(families, shape)


def _fitting(families: list[list[Transform]], shape: Shape) -> list[list[Transform]]:
    kept = [[transform for transform in members if fits(transform, shape)] for members in families]
    if all(transform == IDENTITY for members in kept for transform in members):
        raise FruganError(
            f"none of the transforms fits these {shape[1]}x{shape[2]} images (quarter turns need square ones, and hue "
            "turns colour): choose others, such as flipping"
        )
    return kept


def _block_count(batch: int, branches: int, neighbours: int) -> int:
    """The most equal blocks, up to one for each branch, that keep runs of neighbours whole. At worst there is one."""
    most = min(branches, batch // (SMALLEST_BLOCK * neighbours))
    counts = [blocks for blocks in range(most, 1, -1) if batch % (blocks * neighbours) == 0]
    # Minibatch-statistics layers work on groups of four.
    in_fours = [blocks for blocks in counts if batch % (blocks * neighbours * SMALLEST_BLOCK) == 0]
    return (in_fours or counts or [1])[0]
