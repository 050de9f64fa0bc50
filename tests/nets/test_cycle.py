import pytest
import torch
import torch.nn.functional as F

from frugan.nets.critic import HeadedCritic, Heads
from frugan.nets.cycle import InstanceNorm, Translator, TwoWay, patch_trunk


@pytest.mark.parametrize("size", [(1, 1), (5, 9), (16, 16), (23, 50)])
def test_a_translator_keeps_any_size(size):
    assert Translator((3, 16, 16), 2)(torch.randn(2, 3, *size)).shape == (2, 3, *size)


def test_labels_choose_the_direction_for_each_image():
    both, images = TwoWay((1, 16, 16), 2), torch.randn(2, 1, 16, 16)
    expected = torch.cat([both.directions[1](images[:1]), both.directions[0](images[1:])])
    torch.testing.assert_close(both(images, torch.tensor([1, 0])), expected)


def test_a_head_on_patches_is_the_last_convolution():
    critic, images = HeadedCritic(patch_trunk((3, 64, 48), 2), Heads(16 * 16, 2)), torch.randn(2, 3, 64, 48)
    kernel = critic.heads.weight[1].view(1, 4, 4, 16).permute(0, 3, 1, 2)
    expected = F.conv2d(critic.trunk[:-1](images), kernel, padding=1)
    assert expected.shape == (2, 1, 6, 4)
    torch.testing.assert_close(critic(images[None], torch.tensor([1]))[0], expected.flatten(1))


@pytest.mark.parametrize(("training", "shape"), [(True, (3, 8, 6, 5)), (False, (1, 8, 700, 700))])
def test_instance_norm_is_accurate_on_large_flat_images(training, shape):
    features = (1 + 0.05 * torch.randn(shape)).contiguous(memory_format=torch.channels_last)
    variance, mean = torch.var_mean(features.double(), (2, 3), correction=0, keepdim=True)
    expected = (features - mean) / (variance + 1e-5).sqrt()
    assert (InstanceNorm().train(training)(features) - expected).abs().max() < 1e-4
