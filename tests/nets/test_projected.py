import pytest
import torch

from frugan import pretrained
from frugan.nets.projected import RESNET, FrozenFeatures


@pytest.mark.parametrize("size", [(32, 32), (29, 50)])
def test_the_folded_network_is_timms(resnet_weights, size):
    resnet, images, expected = pretrained.timm_network(RESNET, resnet_weights), torch.rand(2, 3, *size) * 2 - 1, []
    for stage in (resnet.network.layer1, resnet.network.layer2, resnet.network.layer3[0]):
        stage.register_forward_hook(lambda _, __, output: expected.append(output))
    resnet(images)
    torch.testing.assert_close(FrozenFeatures(resnet).raw(images), expected, atol=1e-4, rtol=1e-4)


def test_features_are_centred_on_the_real_images_and_no_frozen_weight_is_stored(resnet_weights):
    features, real = FrozenFeatures(pretrained.timm_network(RESNET, resnet_weights), zoom=2), torch.rand(8, 1, 16, 16)
    features.standardise(real)
    for each in features(real):
        assert each.mean((0, 2, 3)).abs().max() < 1e-4 and 0.3 < each.std() < 1
    assert set(features.state_dict()) == {"means", "scales"}
