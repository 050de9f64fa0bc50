"""Dist-GAN (Tran et al., 2018): an autoencoder constrains the game, and the generator matches mean scores."""

import copy
from dataclasses import dataclass, replace

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from frugan.adversary import Adversary, Scored
from frugan.augment import Views
from frugan.families.gan import GAN
from frugan.families.self_supervision import Features, Task
from frugan.nets.blocks import UniformPrior, untracked
from frugan.regularizers.queries import Query, ask
from frugan.types import Batch, Phase, Terms


@dataclass(frozen=True)
class Form:
    """Where the authors' code departs from the usual formulas, which are the defaults."""

    root_mean_square: bool = False
    """The penalty measures the slope by its root mean square over pixels, not by its L2 norm."""
    squashed: bool = False
    """The critic's loss acts on sigmoids, and the penalty is subtracted. The code does both under the hinge loss."""
    steady: bool = False
    """Reconstructions keep their weight to the end. The code does so under the log loss."""

    def reconstruction_weight(self, progress: Tensor) -> Tensor:
        """w: 0.05 until halfway, and 0 from three quarters."""
        return torch.full_like(progress, 0.05) if self.steady else 0.05 - (0.2 * progress - 0.1).clamp(0, 0.05)

    def penalty(self, slopes: Tensor) -> Tensor:
        """E (n - 1)^2, signed, for ``slopes`` ``[..., B, pixels]`` taken on images in [0, 1]."""
        size = torch.linalg.vector_norm(slopes, dim=-1) * (slopes.shape[-1] ** -0.5 if self.root_mean_square else 1)
        return (size - 1).square().mean(-1) * (-1 if self.squashed else 1)  # type: ignore[no-any-return]

    def logits(self, scores: Tensor) -> Tensor:
        return scores.sigmoid() if self.squashed else scores


class DistGAN(GAN):
    """Phases AE, D and G. With g = G(z), r = G(Enc(x)), F the critic's last feature map and s the sigmoid:

        L_AE = mean (F(x) - F(r))^2 + distance (mean(F(r) - F(g)) - sqrt(d_z / d_F) mean(Enc(x) - z))^2
        L_D  = (1 - w) E f1(C(x)) + w E f1(C(r)) + E f2(C(g)) + penalty GP
        L_G  = |E s(C(x)) - E s(C(g))|

    L_D and L_G take the place of the main head's loss, up to a weight of 1. The rest of the adversary's weights go to
    its plain losses, so that Eq. 33 gives L_host + lambda/K sum_k l_k.

    Args:
        trains_decoder: whether the autoencoder's step also trains the generator.
        branch_distance: whether the generator's loss is a score distance on DAG's branches too.
    """

    generator: UniformPrior

    def __init__(
        self,
        generator: UniformPrior,
        critic: nn.Module,
        adversary: Adversary,
        latent: int,
        critic_steps: int = 1,
        shared_pass: bool = True,
        task: Task | None = None,
        *,
        encoder: nn.Module,
        features: Features,
        form: Form = Form(),
        distance: float = 1.0,
        penalty: float = 0.5,
        trains_decoder: bool = False,
        branch_distance: bool = False,
    ) -> None:
        super().__init__(generator, critic, adversary, latent, critic_steps, shared_pass, task)
        self.encoder, self.features, self.form = encoder, features, form
        self.distance, self.penalty = distance, penalty
        self.trains_decoder, self.branch_distance = trains_decoder, branch_distance

    def phases(self) -> list[Phase]:
        trains = nn.ModuleList([self.encoder, self.generator]) if self.trains_decoder else self.encoder
        return [Phase("autoencoder", trains, self.autoencoder_loss, "g"), *super().phases()]

    def autoencoder_loss(self, batch: Batch) -> Terms:
        with torch.no_grad():
            of_real = self.features(batch.real[None])
        with torch.set_grad_enabled(self.trains_decoder):
            of_fake = self.features(self.generator(batch.noise, batch.labels)[None])
        code, reconstruction = self._reconstructed(batch)
        of_reconstruction = self.features(reconstruction[None])
        error = F.mse_loss(of_reconstruction, of_real)
        scale = (self.latent / of_real.shape[-1]) ** 0.5
        gap = (of_reconstruction - of_fake).mean() - scale * (code - self.generator.latent(batch.noise)).mean()
        return Terms(error, {"reconstruction": error.detach()}).plus("distance", self.distance * gap.square())

    def critic_game(self, batch: Batch, fake: Tensor) -> Terms:
        loss, form = self.adversary.loss, self.form
        scored = self.adversary.score(self.critic, batch.real, fake, batch.labels, player="d")
        assert scored.real is not None
        host = self._host_weights(scored.views)
        on_reconstruction, slopes = self._probes(batch, fake, scored.views, len(host))
        share, hosted = form.reconstruction_weight(batch.progress), slice(len(host))
        own = (
            (1 - share) * loss.d_real(form.logits(scored.real[hosted]))
            + share * loss.d_real(form.logits(on_reconstruction))
            + loss.d_fake(form.logits(scored.fake[hosted]))
        )
        terms = _mixed(scored, scored.branch_losses(loss.d_real, loss.d_fake), own.mean((1, 2)), host)
        terms = terms.plus("penalty", self.penalty * (host * form.penalty(slopes)).sum())
        return terms.plus("regularizers", self._regularizers(batch, fake)) if self.adversary.regularizers else terms

    def generator_game(self, batch: Batch, fake: Tensor, second: Tensor | None) -> Terms:
        loss, formulation = self.adversary.loss, self.adversary.formulation
        scored = self.adversary.score(self.critic, batch.real, fake, batch.labels, player="g")
        host = scored.views.weights if self.branch_distance else self._host_weights(scored.views)
        count, on_real = len(host), scored.real
        if on_real is None:
            real, labels = scored.views.real(batch.real)[:count], _labels(batch, scored.views, count)
            query = Query(formulation.real_input(real, real, labels), formulation.input_labels(labels))
            with torch.no_grad():
                on_real = ask(self.critic, scored.views.heads[:count], [query])[0].scores
        distance = (on_real[:count].sigmoid() - scored.fake[:count].sigmoid()).mean((1, 2)).abs()
        return _mixed(scored, scored.branch_losses(loss.g_real, loss.g_fake), distance, host)

    def _reconstructed(self, batch: Batch) -> tuple[Tensor, Tensor]:
        code = self.encoder(batch.real)
        # Codes are not distributed like the prior, from which the generator will sample.
        with untracked(self.generator):
            return code, self.generator.decoder(code, batch.labels)

    def _host_weights(self, views: Views) -> Tensor:
        """Dist-GAN's own weight in each of the leading views, which are all those that the main head may score."""
        count = views.blocks if self.adversary.num_heads > 1 else len(views.heads)
        main = (views.weights * (views.heads == 0))[:count]
        return torch.minimum(main, 1 - (main.cumsum(0) - main)).clamp(min=0)

    def _probes(self, batch: Batch, fake: Tensor, views: Views, count: int) -> tuple[Tensor, Tensor]:
        """In the first ``count`` views: the logits of reconstructions, and the slopes between reals and fakes."""
        formulation, labels = self.adversary.formulation, _labels(batch, views, count)
        with torch.no_grad():
            reconstruction = views.real(self._reconstructed(batch)[1])[:count]
        real, fake = views.real(batch.real)[:count], views.fake(fake)[:count]
        ends = formulation.fake_input(real, fake, labels), formulation.real_input(real, fake, labels)
        between = torch.lerp(*ends, torch.rand_like(ends[0][:, :, :1, :1, :1]))
        inputs = [formulation.real_input(reconstruction, fake, labels)]
        if formulation.compares and formulation.arity == 1:
            inputs.append(ends[0])
        own = formulation.input_labels(labels)
        queries = [Query(between, own, wants_slope=True), *(Query(images, own) for images in inputs)]
        on_between, *answers = ask(self.critic, views.heads[:count], queries)
        assert on_between.gradient is not None
        # The paper's images span half the range of ours, so its slopes are twice as steep.
        return formulation.contrast(answers[0].scores, answers[-1].scores, labels), 2 * on_between.gradient

    def _regularizers(self, batch: Batch, fake: Tensor) -> Tensor:
        """The adversary's regularisers alone, from a twin that has no loss and does not steer ADA a second time."""
        twin = copy.copy(self.adversary)
        twin.loss, twin.training = replace(twin.loss, d_real=torch.zeros_like, d_fake=torch.zeros_like), False
        return twin.discriminator_loss(self.critic, batch.real, fake, batch.labels, step=batch.step).total


def _labels(batch: Batch, views: Views, count: int) -> Tensor | None:
    return None if batch.labels is None else views.spread(batch.labels)[:count]


def _mixed(scored: Scored, plain: Tensor, own: Tensor, host: Tensor) -> Terms:
    """The ``own`` losses at the ``host`` weights, and the ``plain`` ones at what is left of the views' weights."""
    total = (host * own).sum()
    left = scored.views.weights - F.pad(host, (0, len(plain) - len(host)))
    return Terms(total, {"adversarial": total.detach()}).plus("branches", (left * plain).sum())
