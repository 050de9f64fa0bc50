import torch

from frugan.build.networks import build_critic
from frugan.config.model import ModelConfig
from frugan.nets.fast import FastGenerator
from frugan.nets.layers import UnitConv


def test_a_unit_convolution_returns_to_spectral_norm_one():
    torch.manual_seed(0)
    conv = UnitConv(3, 8, 4).to(memory_format=torch.channels_last)
    conv.weight.data.normal_()
    for _ in range(100):
        conv.after_step()
    torch.testing.assert_close(
        torch.linalg.matrix_norm(conv.weight.flatten(1), 2), torch.tensor(1.0), atol=1e-3, rtol=0
    )


def test_heads_can_disagree_on_a_class_as_they_must_when_a_turn_makes_a_six_a_nine():
    torch.manual_seed(0)
    critic = build_critic(ModelConfig(width=4), (1, 16, 16), classes=2, heads=2)
    images, labels = torch.randn(1, 1, 16, 16).expand(2, 2, -1, -1, -1), torch.tensor([[0, 1], [0, 1]])
    wanted, optimizer = torch.tensor([[1.0, -1], [-1, 1]]), torch.optim.Adam(critic.heads.parameters(), 0.02)
    for _ in range(100):
        optimizer.zero_grad()
        error = (critic(images, torch.arange(2), labels)[..., 0] - wanted).square().mean()
        error.backward()
        optimizer.step()
    assert error < 0.01


def test_class_modulation_starts_as_nothing_and_acts_on_one_class_alone():
    torch.manual_seed(0)
    plain, modulated = (FastGenerator((1, 16, 16), 8, 2, 8, gain).eval() for gain in (0, 4))
    modulated.load_state_dict(plain.state_dict(), strict=False)
    noise, labels = torch.randn(4, 8), torch.tensor([0, 0, 1, 1])
    expected = plain.output(plain.ups(plain.stem(noise + plain.classes(labels))))
    assert torch.equal(plain(noise, labels), expected) and torch.equal(modulated(noise, labels), expected)
    with torch.no_grad():
        modulated.modulations[-1].table.weight[1, :8] = 0.25  # doubles the last features of class 1
    features = plain.ups(plain.stem(noise + plain.classes(labels))) * (1 + labels)[:, None, None, None]
    torch.testing.assert_close(modulated(noise, labels), plain.output(features))
