import numpy as np
import torch

from frugan import Shift


def test_each_image_is_a_window_of_its_mirrored_self_and_every_offset_occurs():
    torch.manual_seed(0)
    image = torch.rand(3, 8, 16)
    padded = np.pad(image.numpy(), ((0, 0), (1, 1), (2, 2)), mode="reflect")
    windows = {padded[:, row : row + 8, column : column + 16].tobytes() for row in range(3) for column in range(5)}
    assert {moved.numpy().tobytes() for moved in Shift()(image.expand(200, -1, -1, -1))} == windows
