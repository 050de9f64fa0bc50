"""`frugan evaluate`."""

from collections.abc import Mapping
from typing import Any

import torch

from frugan.config.data import DataConfig
from frugan.config.judge import JudgeConfig, ReadingConfig
from frugan.config.schema import updated
from frugan.data import Intensity, hold_out, read
from frugan.data.parts import Size
from frugan.errors import FruganError
from frugan.evaluation.label_maps import score_against_maps
from frugan.evaluation.sets import UnitImages, read_generated, read_pair, require_same_units
from frugan.hardware import choose_device
from frugan.metrics import Floor, Score, Scorecard, compare, count_modes, load_judge, predict, train_classifier
from frugan.metrics.scorecard import require_enough

STACKED_SAMPLES = 25_600


def evaluate(
    real: Any,
    fake: Any,
    *,
    judge: JudgeConfig | Mapping[str, Any] | str = JudgeConfig(),
    count: int = 2000,
    seed: int = 0,
    size: Size | None = None,
    data: ReadingConfig = ReadingConfig(),
    maps: tuple[Any, Any] | None = None,
    device: str = "auto",
) -> Scorecard:
    """Score generated images against real ones.

    Args:
        real: anything that `frugan.data.read` takes.
        fake: the same, or a run, a model file or a model, from which ``count`` samples are drawn with ``seed``.
        judge: the feature network: a name such as "random", or settings such as ``{"resolution": 84}``.
        size: compare at this height and width, in place of the generated images' own.
        data: how images are fitted and volumes sliced; by default as the run did it.
        maps: label maps of the real images, and those that the fakes were translated from; adds the FCN scores.
        device: where the networks run.
    """
    if not isinstance(judge, JudgeConfig):
        judge = updated(JudgeConfig(), judge if isinstance(judge, Mapping) else {"network": judge}, "judge.")
    place, labelled = choose_device(device), judge.network == "labels"
    pair = read_pair(
        real, fake, count=count, seed=seed, data=data, size=size, same_size=True, labels=labelled, device=device
    )
    reals, fakes = pair.unit(pair.real), pair.unit(pair.fake)
    require_enough(len(reals), len(fakes))
    labels = None if pair.real.labels is None else torch.tensor(pair.real.labels)
    network = load_judge(judge.network, judge.resolution, judge.weights, real=reals, labels=labels, device=place)
    translation = {} if maps is None else score_against_maps(pair, *maps, device=place)
    # A generator's repeats are its own doing and must count against it, so fakes have no groups.
    card = compare(network, network.features(reals), network.features(fakes), groups=pair.real.groups)
    return Scorecard(card.scores | translation, pair.notes + card.notes)


def evaluate_stacked(
    digits: Any, fake: Any, *, count: int = STACKED_SAMPLES, seed: int = 0, device: str = "auto"
) -> Scorecard:
    """Stacked MNIST's modes and KL: a classifier, trained on grey labelled ``digits``, reads each channel of ``fake``.

    The floor stacks held-out digits at random.
    """
    fakes, _ = read_generated(fake, count, seed, None, DataConfig(), device)
    reals = read(digits, size=fakes.size)
    if reals.labels is None or reals.channels != 1 or fakes.channels != 3:
        raise FruganError("counting modes needs grey real images with classes, and generated images of 3 channels")
    require_same_units(reals, fakes, "generated")
    intensity, (train, held) = Intensity.fit(reals), hold_out(reals, 0.2, 0)
    require_enough(len(held), len(fakes))
    classifier = train_classifier(
        UnitImages(train.images, intensity), torch.tensor(train.labels), device=choose_device(device)
    )
    planes = [UnitImages(fakes.images[..., channel, None], intensity) for channel in range(3)]
    found = count_modes(torch.stack([predict(classifier, plane) for plane in planes], 1), len(reals.classes))
    stacks = torch.randint(len(held), (len(fakes), 3), generator=torch.Generator().manual_seed(0))
    best = count_modes(predict(classifier, UnitImages(held.images, intensity))[stacks], len(reals.classes))
    counts, resize = (len(held), len(fakes)), f"{classifier.side} px"
    return Scorecard(
        {
            key: Score(name, value, key == "kl", "classifier", resize, counts, floor=Floor(floor, value, counts))
            for key, name, value, floor in zip(found._fields, ("modes", "KL"), found, best, strict=True)
        }
    )
