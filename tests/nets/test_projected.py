import pytest
import torch

from frugan import pretrained
from frugan.nets.projected import RESNET, FeatureCritic, FrozenFeatures


@pytest.mark.parametrize("deep", [False, True])
@pytest.mark.parametrize("size", [(32, 32), (29, 50)])
def test_the_folded_network_is_timms(resnet_weights, size, deep):
    resnet, images, expected = pretrained.timm_network(RESNET, resnet_weights), torch.rand(2, 3, *size) * 2 - 1, []
    network = resnet.network
    last = [network.layer3, network.layer4[0]] if deep else [network.layer3[0]]
    for stage in (network.layer1, network.layer2, *last):
        stage.register_forward_hook(lambda _, __, output: expected.append(output))
    resnet(images)
    torch.testing.assert_close(FrozenFeatures(resnet, deep=deep).raw(images), expected, atol=1e-4, rtol=1e-4)


def test_features_are_centred_on_the_real_images_and_no_frozen_weight_is_stored(resnet_weights):
    features, real = FrozenFeatures(pretrained.timm_network(RESNET, resnet_weights), zoom=2), torch.rand(8, 1, 16, 16)
    features.standardise(real)
    for each in features(real):
        assert each.mean((0, 2, 3)).abs().max() < 1e-4 and 0.3 < each.std() < 1
    assert set(features.state_dict()) == {"means", "scales"}


@pytest.mark.parametrize("deep", [False, True])
def test_only_the_deep_critic_sees_a_views_other_images_and_none_sees_another_view(deep):
    torch.manual_seed(0)
    maps = torch.randn(6, 4, 9, 5, requires_grad=True)
    scores = FeatureCritic([(4, 9, 5)], 8, 0, deep)([maps], torch.tensor([0, 3]), None)
    assert [each.shape for each in scores] == [(2, 3, 45), (2, 3, 1)][: 1 + deep]
    (gradient,) = torch.autograd.grad(sum(each[0, 0].sum() for each in scores), maps)
    assert gradient.flatten(1).any(1).tolist() == [True, deep, deep, False, False, False]
