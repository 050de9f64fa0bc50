"""ComGAN's attention comparator. Concatenation needs only a wider first layer, and subtraction no layer at all."""

import torch
from torch import Tensor, nn

from frugan.nets.blocks import Attention, initialised


class AttentionComparator(nn.Module):
    """Runs ``stem`` on each of ``arity`` stacked images, then applies the others' attention maps to the first.

    h = h_u + gamma O(softmax(Q(h_v) K(h_v)^T / sqrt(d)) V(h_u)), averaged over the references v. gamma starts above
    zero, or the comparator would at first ignore them. The images of a view share their batch statistics.
    """

    def __init__(self, stem: nn.Module, channels: int, arity: int, *, normalised: bool = False) -> None:
        super().__init__()
        self.stem, self.arity = stem, arity
        attention = Attention(channels, gamma=0.5, pool=1, side=16, scaled=True)
        self.attention = initialised(attention, nn.init.xavier_uniform_, normalised=normalised)

    def forward(self, stacked: Tensor) -> Tensor:
        images = stacked.unflatten(1, (self.arity, -1)).flatten(0, 1).contiguous(memory_format=torch.channels_last)
        main, *references = self.stem(images).unflatten(0, (-1, self.arity)).unbind(1)
        first, *others = (self.attention(main, reference) for reference in references)
        return sum(others, first) / len(references)  # type: ignore[no-any-return]
