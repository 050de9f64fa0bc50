"""The weight of each of DAG's heads in the objective. The identity's comes first."""

from collections.abc import Sequence
from typing import Literal

Weighting = Literal["equal", "eq33", "eq9", "per_family", "extra_identity_head"]


def head_weights(
    weighting: Weighting,
    sizes: Sequence[int],
    strength: float,
    factors: Sequence[float],
    identity_share: float | None = None,
) -> list[float]:
    """Weights for families with ``sizes`` heads beside the main one, lambda = ``strength`` and w_f = ``factors``.

    equal                 1/K each, or the identity's share and the rest in equal parts
    eq33                  l_1 + lambda/K * sum_{k=1..K} l_k          (the paper's experiments)
    eq9                   l_1 + lambda/(K-1) * sum_{k=2..K} l_k      (its analysis)
    per_family            l_1 + sum_f w_f lambda/K_f * (l_1 + sum_{k in f} l_k)        (the authors' BigGAN)
    extra_identity_head   l_1 + sum_f w_f lambda/K_f * sum_{k in f} l_k, with an identity among each family's heads
    """
    others = sum(sizes)
    if weighting == "equal":
        share = 1 / (others + 1) if identity_share is None else identity_share
        return [share, *((1 - share) / others for _ in range(others))]
    if weighting == "eq33":
        return [1 + strength / (others + 1), *[strength / (others + 1)] * others]
    if weighting == "eq9":
        return [1.0, *(strength / others for _ in range(others))]
    shared = weighting == "per_family"
    families = [
        (size, strength * factor / (size + shared)) for size, factor in zip(sizes, factors, strict=True) if size
    ]
    identity = 1 + shared * sum(weight for _, weight in families)
    return [identity, *(weight for size, weight in families for _ in range(size))]
