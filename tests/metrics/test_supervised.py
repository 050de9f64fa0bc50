import torch
from garments import IMAGES, LABELS

from frugan.metrics import predict, train_classifier


def test_the_classifier_learns():
    classifier = train_classifier(IMAGES[:700], LABELS[:700], steps=60)
    assert (predict(classifier, IMAGES[700:]) == LABELS[700:]).float().mean() > 0.65


def test_training_takes_its_steps_follows_its_seed_and_leaves_the_callers_alone():
    sizes = []

    def augment(batch):
        sizes.append(len(batch))
        return batch + torch.randn_like(batch)

    before = torch.get_rng_state()
    first, again, other = (
        train_classifier(IMAGES[:20], LABELS[:20], steps=3, seed=seed, augment=augment).head.weight
        for seed in (0, 0, 1)
    )
    assert sizes == [64] * 9
    assert first.equal(again) and not first.equal(other)
    assert torch.get_rng_state().equal(before)
