"""Training steps to compare ours with. Each function returns one that takes a step."""

import importlib.util
import sys
import types
from collections.abc import Callable
from itertools import count, pairwise
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import nn

Step = Callable[[], object]


def plain_schedule(device: torch.device, size: int = 32, batch: int = 64) -> Step:
    """DAG on the paper's DCGAN as one would first write it: float32, eager, and a critic call for each head.

    It is spared the critic's weight gradients in the generator's step, which most such loops pay for.
    """
    widths, side = [3, 64, 128, 256, 512], size // 16
    critic, generator = (
        nn.Sequential(),
        nn.Sequential(nn.Linear(128, 512 * side**2), nn.Unflatten(1, (512, side, side))),
    )
    for narrow, wide in pairwise(widths):
        norm = [nn.BatchNorm2d(wide)] if narrow > 3 else []
        critic.extend([nn.Conv2d(narrow, wide, 5, 2, 2, bias=not norm), *norm, nn.LeakyReLU(0.2)])
    for wide, narrow in pairwise(widths[::-1]):
        generator.extend(
            [nn.BatchNorm2d(wide), nn.ReLU(), nn.ConvTranspose2d(wide, narrow, 5, 2, 2, 1, bias=narrow == 3)]
        )
    critic.extend([nn.Flatten(), nn.Linear(512 * side**2, 4)]).to(device)
    generator.append(nn.Tanh()).to(device)
    optimizers = {network: torch.optim.Adam(network.parameters(), 2e-4, (0.5, 0.9)) for network in (critic, generator)}
    real = torch.rand(batch, 3, size, size, device=device) * 2 - 1

    def loss(images: torch.Tensor, sign: int) -> torch.Tensor:
        scores = [critic(images.rot90(head, (2, 3)))[:, head] for head in range(4)]
        return sum(
            weight * F.softplus(sign * each).mean()
            for weight, each in zip((1.05, 0.05, 0.05, 0.05), scores, strict=True)
        )

    def update(network: nn.Module, total: torch.Tensor) -> None:
        optimizers[network].zero_grad()
        total.backward(inputs=list(network.parameters()))
        optimizers[network].step()

    def step() -> None:
        with torch.no_grad():
            fake = generator(torch.randn(batch, 128, device=device))
        update(critic, loss(real, -1) + loss(fake, 1))
        update(generator, loss(generator(torch.randn(batch, 128, device=device)), -1))

    return step


def mimicry(kind: str, device: torch.device, batch: int, critic_steps: int) -> Step | None:
    """torch-mimicry's own SNGAN or SSGAN step at 32 px, if it is installed (`pip install --no-deps torch-mimicry`)."""
    found = sys.modules.get("torch_mimicry") or importlib.util.find_spec("torch_mimicry")
    if found is None:
        return None
    if "torch_mimicry" not in sys.modules:
        # Its package imports TensorFlow and `torch._six`, for metrics and logging that a step does not use.
        for name, folder in (("torch_mimicry", ""), ("torch_mimicry.nets", "nets")):
            sys.modules[name] = types.ModuleType(name)
            sys.modules[name].__path__ = [str(Path(found.origin).parent / folder)]
    module = importlib.import_module(f"torch_mimicry.nets.{kind.lower()}.{kind.lower()}_32")
    generator, critic = (getattr(module, f"{kind}{role}32")().to(device) for role in ("Generator", "Discriminator"))
    of_generator, of_critic = (torch.optim.Adam(net.parameters(), 2e-4, (0.0, 0.9)) for net in (generator, critic))
    real = torch.rand(batch, 3, 32, 32, device=device) * 2 - 1, None
    log = types.SimpleNamespace(add_metric=lambda *_, **__: None)

    def step() -> None:
        for _ in range(critic_steps):
            critic.train_step(real, generator, of_critic, log, device=device)
        generator.train_step(real, critic, of_generator, log, device=device)

    return step


def lightweight_gan(folder: Path, size: int, batch: int) -> Step | None:
    """lightweight-gan's step in mixed precision, if it is installed, spared all reading and writing. It needs a GPU."""
    if not torch.cuda.is_available() or importlib.util.find_spec("lightweight_gan") is None:
        return None
    from lightweight_gan import Trainer

    options = {"gradient_accumulate_every": 1, "aug_prob": 0.3, "amp": True, "use_aim": False}
    trainer = Trainer(base_dir=str(folder), image_size=size, batch_size=batch, **options)
    trainer.save = trainer.evaluate = lambda *_, **__: None
    real = torch.rand(batch, 3, size, size, device="cuda")
    trainer.loader = (real.detach() for _ in count())
    return trainer.train
