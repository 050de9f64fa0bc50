import typing

import pytest
from objective_tools import close, images

from frugan.augment import ADA, DiffAugment
from frugan.augment.transforms import FAMILIES, TRANSFORMS
from frugan.build.objective import build_adversary
from frugan.config.objective import AugmentConfig, ObjectiveConfig, TransformName
from frugan.errors import FruganError
from frugan.formulations import RGAN, ComGAN, Formulation, PacGAN, RaGAN, ReferenceOnly
from frugan.losses import LOSSES


def built(objective=None, shape=(3, 8, 8), batch=12, **augment):
    return build_adversary(ObjectiveConfig(**objective or {}), AugmentConfig(**augment), shape=shape, batch=batch)


def test_the_settings_offer_every_name():
    assert set(typing.get_args(TransformName)) == {*FAMILIES, *TRANSFORMS}
    assert set(typing.get_args(typing.get_type_hints(ObjectiveConfig)["loss"])) == set(LOSSES)


@pytest.mark.parametrize(
    ("settings", "formulation"),
    [
        ({}, Formulation()),
        ({"formulation": "rgan"}, RGAN()),
        ({"formulation": "ragan", "comparative": "same"}, RaGAN("same")),
        ({"formulation": "comgan", "comparative": "fake", "comparatives": 3}, ComGAN("fake", 3)),
        ({"formulation": "comgan", "comparator": "attention"}, ComGAN()),
        ({"formulation": "comgan", "comparator": "subtraction", "comparatives": 2}, RGAN(count=2)),
        ({"formulation": "pacgan", "pack": 3}, PacGAN(3)),
        ({"formulation": "reference"}, ReferenceOnly()),
    ],
)
def test_formulations(settings, formulation):
    adversary = built(settings)
    assert adversary.formulation == formulation and adversary.arity == ObjectiveConfig(**settings).arity
    assert not adversary.regularizers and adversary.num_heads == 1


def test_regularisers_take_their_weights_and_only_penalties_are_lazy():
    adversary = built({"equality": 0.5, "r1": 4, "gradient_penalty": 10, "lecam": 0.3, "lazy": 8})
    found = {term.name: (term.weight, term.every) for term in adversary.regularizers}
    assert found == {"equality": (0.5, 1), "gradient_penalty": (10, 8), "r1": (2, 8), "lecam": (0.3, 1)}


@pytest.mark.parametrize(
    ("settings", "heads", "d", "g"),
    [
        ({"scheme": "dag"}, 4, [0.25] * 4, [0.25] * 4),
        ({"scheme": "dag", "identity_share": 0.7, "minus_g": True}, 4, [0.7, 0.1, 0.1, 0.1], [1]),
        ({"scheme": "dag", "weighting": "eq33", "lambda_g": 0, "sharing": "all"}, 1, [1.05, 0.05, 0.05, 0.05], [1]),
        ({"scheme": "md", "shape": (3, 8, 12), "weighting": "eq9"}, 2, [1, 0.2], [1, 0.2]),
        ({"scheme": "ida", "transforms": ("color",), "shape": (1, 8, 8)}, 1, [0.5] * 2, [0.5] * 2),
    ],
)
def test_schemes(settings, heads, d, g):
    adversary, like = built(mode="exact", **settings), images(4, *settings.get("shape", (3, 8, 8)))
    assert adversary.num_heads == heads
    close(adversary.augmentation.draw(like, "d").weights, d)
    close(adversary.augmentation.draw(like, "g").weights, g)


def test_random_augmentation_stands_alone_or_goes_beneath_a_scheme():
    alone = built(random="diffaugment", policy=("cutout",)).augmentation
    beneath = built({"formulation": "rgan"}, scheme="da", random="ada", ada_probability=0.5).augmentation.over
    assert isinstance(alone, DiffAugment) and alone.policy == {"cutout"}
    assert isinstance(beneath, ADA) and beneath.probability == 0.5


@pytest.mark.parametrize(
    ("objective", "other", "flag"),
    [
        ({"comparative": "fake"}, {}, "--objective.formulation"),
        ({"formulation": "rgan", "comparator": "attention"}, {}, "--objective.formulation comgan"),
        ({"formulation": "comgan", "comparator": "attention", "comparatives": 2}, {}, "--objective.comparatives"),
        ({"formulation": "pacgan", "equality": 1}, {}, "--objective.rf"),
        ({"formulation": "reference", "equality": 1}, {}, "--objective.equality"),
        ({"formulation": "comgan", "equality": 1, "comparatives": 2}, {}, "--objective.comparatives"),
        ({"equality": 1, "equality_form": "pair"}, {}, "--objective.equality-form"),
        ({"rf": 1}, {}, "--objective.loss"),
        ({"r1": float("nan")}, {}, "--objective.r1"),
        ({"formulation": "pacgan", "pack": 5}, {}, "--optim.batch"),
        ({"loss": "wasserstein"}, {"random": "ada"}, "--augment.ada-probability"),
        ({}, {"random": "ada", "policy": ("cutout",)}, "--augment.policy"),
        ({}, {"scheme": "dag", "transforms": ()}, "--augment.transforms"),
        ({}, {"scheme": "dag", "transforms": ("rot90",), "shape": (3, 8, 12)}, "--augment.transforms"),
        ({}, {"scheme": "dag", "identity_share": 1.0}, "--augment.identity-share"),
        ({}, {"scheme": "dag", "lambda_g": 0.02}, "--augment.weighting"),
        ({}, {"scheme": "dag", "weighting": "per_family", "family_weights": (1, 2)}, "--augment.family-weights"),
        ({}, {"scheme": "ida", "minus_g": True}, "--augment.scheme"),
        ({}, {"scheme": "md", "sharing": "all"}, "--augment.sharing"),
    ],
)
def test_a_combination_with_no_meaning_names_the_flag_to_change(objective, other, flag):
    with pytest.raises(FruganError, match=flag):
        built(objective, **other)
