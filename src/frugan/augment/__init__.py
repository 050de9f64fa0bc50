"""What the critic is shown: fixed transforms under the DAG paper's schemes, and random augmentation."""

from frugan.augment.ada import ADA
from frugan.augment.diffaugment import DiffAugment
from frugan.augment.schemes import DA, DAG, IDA, MD
from frugan.augment.shift import Shift
from frugan.augment.views import Augmentation, Views

__all__ = ["ADA", "DA", "DAG", "IDA", "MD", "Augmentation", "DiffAugment", "Shift", "Views"]
