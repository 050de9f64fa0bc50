import torch
from torch import nn

from frugan.families import self_supervision
from frugan.families.self_supervision import MulticlassTask, RotationTask

EXACT = {"atol": 1e-10, "rtol": 0}
REAL, FAKE = torch.arange(16.0).view(2, 2, 1, 2, 2)


def looking_up(*entries):
    """Features that are the logits listed for exactly that image and turn. Any other image is an error."""
    table = {tuple(image.rot90(turns, (1, 2)).flatten().tolist()): logits for image, turns, logits in entries}
    return lambda views: torch.stack([table[tuple(image.flatten().tolist())] for image in views[0]])[None]


def test_rotation_task(golden):
    given, expected = golden("ssgan/rotation_task")
    # The case has turns 0 and 2. Turns 1 and 3 get the same logits, moved on by one class.
    entries = [
        (images[0], turns, given[name][turns // 2].roll(turns % 2))
        for images, name in ((REAL, "logits_real_rotated"), (FAKE, "logits_fake_rotated"))
        for turns in range(4)
    ]
    task = RotationTask(looking_up(*entries), nn.Identity(), given["weight_d"], given["weight_g"])
    torch.testing.assert_close(task.critic_term(REAL, FAKE), expected["d_term"], **EXACT)
    torch.testing.assert_close(task.generator_term(REAL, FAKE), expected["g_term"], **EXACT)


def test_multiclass_task(golden, monkeypatch):
    given, expected = golden("distgan/multiclass_task")
    mixed, real, fake = (given[f"logits_{name}"] for name in ("mixed", "real_rotated", "fake_rotated"))
    draws = {10: torch.tensor([2, 9]), 8: torch.tensor([0, 5])}
    monkeypatch.setattr(self_supervision, "_draw", lambda count, pool: draws[len(pool)])
    task = MulticlassTask(looking_up((REAL[0], 1, mixed[0]), (FAKE[1], 0, mixed[1])), nn.Identity(), 1.0, 1.0)
    torch.testing.assert_close(task.critic_term(REAL, FAKE), expected["d_term"], **EXACT)
    task.features = looking_up(
        (REAL[0], 0, real[0]), (REAL[1], 2, real[1]), (FAKE[0], 0, fake[0]), (FAKE[1], 2, fake[1])
    )
    torch.testing.assert_close(task.generator_term(REAL, FAKE), expected["g_term"], **EXACT)


def test_the_multiclass_task_draws_without_replacement_and_a_fifth_fakes():
    torch.manual_seed(0)
    shown = []
    task = MulticlassTask(lambda views: shown.append(views[0]) or views.flatten(2), nn.Linear(4, 5), 1.0, 1.0)
    task.critic_term(torch.rand(1000, 1, 2, 2), -torch.rand(1000, 1, 2, 2))
    assert len(shown[0].unique(dim=0)) == 1000
    assert 160 < (shown[0].sum((1, 2, 3)) < 0).sum() < 240
