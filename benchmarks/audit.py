"""Plant copies and leaks in real images, and see what the audit finds.

python benchmarks/audit.py DATA [DATA ...]

Each set is split by group: two thirds to train on, a sixth to calibrate on, and a sixth of fresh images.
"""

import argparse
import time
from pathlib import Path

import torch
import torch.nn.functional as F
from torchvision.transforms.v2.functional import gaussian_blur

from frugan.data import Intensity, folds, read
from frugan.evaluation import UnitImages
from frugan.metrics import CopyDetector, find_leaks


def disguise(images):
    """Flip half, shift by up to 1/16 of the side, add up to 25 grey levels of brightness and 8 of noise."""
    reach, (height, width) = round(images.shape[2] / 16), images.shape[2:]
    padded = F.pad(images, (reach,) * 4, mode="replicate")
    corners = torch.randint(2 * reach + 1, (len(images), 2)).tolist()
    moved = torch.stack([x[:, r : r + height, c : c + width] for x, (r, c) in zip(padded, corners, strict=True)])
    moved[::2] = moved[::2].flip(3)
    brightness = torch.empty(len(images), 1, 1, 1).uniform_(-25, 25)
    return (moved + (brightness + 8 * torch.randn_like(moved)) / 127.5).clamp(-1, 1)


def soften(images):
    sigma = images.shape[2] / 32
    return gaussian_blur(images, [2 * round(3 * sigma) + 1] * 2, [sigma] * 2)


def rotate_some(images, share):
    rotated = images.clone()
    for row in range(round(share * len(images))):
        rotated[row] = images[row].rot90(1 + row % 3, (1, 2))
    return rotated


def measure(path):
    torch.manual_seed(0)
    images = read(path)
    intensity = Intensity.fit(images)
    training, rest = folds(images, 3, seed=0)[0]
    train, held, fresh = (UnitImages(part.images, intensity)[:] for part in (training, *folds(rest, 2, seed=0)[0]))
    fresh, originals = fresh[torch.randperm(len(fresh))], train[torch.randperm(len(train))[:1000]]
    detector = CopyDetector(train, held, training.groups)
    start = time.process_time()
    accused = detector.flags(fresh)
    speed = len(fresh) / (time.process_time() - start)
    flags = [detector.flags(disguise(originals)), detector.flags(soften(originals)), accused]
    start = time.process_time()
    sets = rotate_some(fresh, 0.3), fresh, soften(fresh)
    leaks = [find_leaks(train, samples, training.groups)["rotated"] for samples in sets]
    seconds = (time.process_time() - start) / len(sets)
    return [
        path.stem,
        f"{len(train):,}, {len(fresh):,}",
        *(f"{found.float().mean():.1%}" for found in flags),
        f"{detector.calibration.repeat_rate:.1%}",
        f"{speed:,.0f}",
        *(leak.verdict if leak.rate is None else f"{leak.rate:.0%} ({leak.verdict})" for leak in leaks),
        f"{seconds:.1f}",
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="+")
    paths = parser.parse_args().data
    heads = ["data", "train, fresh", "disguised copies", "blurred copies", "fresh accused", "near-duplicates"]
    heads += ["samples/s", "30% rotated", "none rotated", "none, blurred", "leak seconds"]
    print("|", " | ".join(heads), "|\n" + "|---" * len(heads) + "|")
    for path in paths:
        print("|", " | ".join(measure(path)), "|")
