"""Turn 100 to 10,000 images into a good generator in minutes, and learn how good it is.

The names below are imported on first use, so that ``import frugan`` and ``frugan --help`` do not wait for PyTorch.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from frugan.adversary import Adversary as Adversary
    from frugan.api import train as train
    from frugan.augment import ADA as ADA
    from frugan.augment import DAG as DAG
    from frugan.augment import DiffAugment as DiffAugment
    from frugan.augment import Shift as Shift
    from frugan.dropin import as_critic as as_critic
    from frugan.errors import FruganError as FruganError
    from frugan.evaluation import evaluate as evaluate
    from frugan.model import Model as Model
    from frugan.regularizers import R1 as R1
    from frugan.regularizers import R2 as R2
    from frugan.regularizers import RF as RF
    from frugan.regularizers import Equality as Equality
    from frugan.regularizers import GradientPenalty as GradientPenalty
    from frugan.regularizers import LeCam as LeCam
    from frugan.run.auditing import audit as audit
    from frugan.run.opening import load as load
    from frugan.run.starting import resume as resume
    from frugan.translation import translate as translate

_MODULES = {
    "adversary": ["Adversary"],
    "api": ["train"],
    "augment": ["ADA", "DAG", "DiffAugment", "Shift"],
    "dropin": ["as_critic"],
    "errors": ["FruganError"],
    "evaluation": ["evaluate"],
    "model": ["Model"],
    "regularizers": ["R1", "R2", "RF", "Equality", "GradientPenalty", "LeCam"],
    "run.auditing": ["audit"],
    "run.opening": ["load"],
    "run.starting": ["resume"],
    "translation": ["translate"],
}


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(importlib.import_module(f"frugan.{module}"), name)
    raise AttributeError(f"module 'frugan' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(name for names in _MODULES.values() for name in names)
