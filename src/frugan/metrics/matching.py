"""Finds an image's likeness among many, whatever its flip, quarter turn, small shift, brightness, blur or noise.

Each image becomes a band of its thumbnail's spectrum, with every ring of frequencies brought to a like strength, which
undoes blur and contrast. The spectrum's magnitude ignores shifts, so one matrix product shortlists candidates. Their
phases then give the correlation at every shift, in another.
"""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from frugan.metrics.images import Images, thumbnails

SIDE = 32
BAND = 12
"""The highest frequency kept, in cycles per image."""
REACH = 4
"""The largest shift, in thumbnail pixels."""
TAPER = 5
NOISE = 0.03
"""Detail weaker than white noise of this size is not amplified."""


def _turns(images: Tensor) -> Tensor:
    """``[N, 4, H, W]``: as they are, mirrored, transposed, and both. Half turns of these make up all eight."""
    transposed = images.transpose(1, 2)
    return torch.stack([images, images.flip(2), transposed, transposed.flip(2)], 1)


class Matcher:
    """An index of ``images``."""

    def __init__(self, images: Images) -> None:
        down, across = torch.meshgrid(torch.arange(-BAND, BAND + 1), torch.arange(BAND + 1), indexing="ij")
        radius = torch.hypot(down.float(), across.float())
        kept = (radius > 1.5) & (radius <= BAND) & ((across > 0) | (down > 0))
        self._frequencies = torch.stack([down[kept], across[kept]])
        rings = F.one_hot((radius[kept] / 2).ceil().long() - 1).float()
        self._to_rings, self._from_rings = rings / rings.sum(0), rings.T
        self._window, self._fit, self._surfaces = _border()
        self._coarse = self._ramps(torch.arange(-2 * REACH, 2 * REACH + 1) / 2)
        self._fine = self._ramps(torch.arange(-2, 3) / 8)

        self.greys = thumbnails(images, SIDE).mean(1)
        self._spectra = torch.cat([self._spectrum(part) for part in self.greys.split(1024)])
        self._usual = self._spectra.abs().mean(0)
        self._prints = self._fingerprint(self._spectra)

    def describe(self, greys: Tensor) -> Tensor:
        """The spectra ``[B, 4, F]`` of the four turns of ``[B, SIDE, SIDE]`` thumbnails."""
        return self._spectrum(_turns(greys))

    def resemblance(self, spectra: Tensor) -> Tensor:
        """``[B, N]``, at most 1: a rough, quick likeness to every indexed image."""
        return (self._fingerprint(spectra) @ self._prints.T).amax(1)

    def distances(self, spectra: Tensor, candidates: Tensor) -> Tensor:
        """One minus the correlation with each of the ``[B, K]`` candidates, at the best turn and shift."""
        turn = (self._prints[candidates] @ self._fingerprint(spectra).mT).argmax(2)
        turned, theirs = spectra[torch.arange(len(spectra))[:, None], turn], self._spectra[candidates].conj()
        products = torch.stack([turned * theirs, turned.conj() * theirs], 2)  # a half turn conjugates the spectrum
        shift = self._correlations(products, self._coarse).max(3).indices
        best = self._correlations(products * self._coarse[shift].conj(), self._fine).amax((2, 3))
        return (1 - best).clamp(min=0)

    @staticmethod
    def _correlations(products: Tensor, ramps: Tensor) -> Tensor:
        return torch.view_as_real(products).flatten(-2) @ torch.view_as_real(ramps).flatten(-2).T

    def _ramps(self, shifts: Tensor) -> Tensor:
        """``[S * S, F]``: what each shift does to the phases."""
        return torch.exp(2j * math.pi / SIDE * (torch.cartesian_prod(shifts, shifts) @ self._frequencies.float()))

    def _spectrum(self, greys: Tensor) -> Tensor:
        trend = (greys.flatten(-2) @ self._fit @ self._surfaces).view_as(greys)
        spectrum = torch.fft.rfft2((greys - trend) * self._window, norm="ortho")[..., *self._frequencies]
        power = self._ring_means(spectrum.real.square() + spectrum.imag.square())
        spectrum = spectrum * (power + NOISE**2).rsqrt()
        return spectrum / torch.view_as_real(spectrum).norm(dim=(-2, -1))[..., None].clamp(min=1e-2)

    def _fingerprint(self, spectra: Tensor) -> Tensor:
        """Magnitudes, less what the indexed images have in common."""
        excess = spectra.abs() - self._usual
        return F.normalize(excess - self._ring_means(excess), dim=-1)

    def _ring_means(self, values: Tensor) -> Tensor:
        return values @ self._to_rings @ self._from_rings


def _border() -> tuple[Tensor, Tensor, Tensor]:
    """A window that fades the border out, and the two factors of a least-squares quadratic through what it fades.

    Taking that surface away removes uneven lighting, and leaves an object on a plain background untouched.
    """
    edge = torch.minimum(torch.arange(SIDE), torch.arange(SIDE).flip(0)) + 0.5
    taper = torch.sin((edge / TAPER).clamp(max=1) * math.pi / 2).square()
    window = taper[:, None] * taper
    y, x = torch.cartesian_prod(*[torch.linspace(-1, 1, SIDE)] * 2).T
    surfaces = torch.stack([torch.ones_like(x), x, y, x * x, x * y, y * y])
    weighted = surfaces * (1 - window).flatten()
    return window, torch.linalg.solve(weighted @ surfaces.T, weighted).T, surfaces
