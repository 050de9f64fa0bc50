"""Images that ship with the package."""

from pathlib import Path


def fashion_mnist() -> Path:
    """An npz of 1,000 Fashion-MNIST images, 100 of each class. Its licence and credit are in the file beside it."""
    return Path(__file__).with_name("fashion-mnist.npz")
