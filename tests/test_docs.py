"""The manual's code runs as it is written, in a folder that holds what it names.

Only the work is cut down: every run takes one step of narrow networks, a trial's classifiers guess, a study
is only planned, and nothing is downloaded.
"""

import re
import shlex
import shutil
import tomllib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from markdown_it import MarkdownIt
from PIL import Image

import frugan
from frugan import pretrained
from frugan.cli import COMMANDS, main
from frugan.presets import configure
from frugan.run import starting
from frugan.run.budget import Budget
from frugan.trial import experiment

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
CHEAPER = {
    "evaluate": ["--count", "20"],
    "audit": ["--count", "20"],
    "study": ["--plan"],
    "trial": ["--subset", "1", "--folds", "2"],
}


def blocks(page):
    """The language and text of each block of code."""
    tokens = MarkdownIt().parse(page.read_text("utf-8"))
    return [(token.info or "sh", token.content) for token in tokens if token.type in ("fence", "code_block")]


def commands(script):
    """The arguments of each call of frugan, without the installer, torchrun or srun before it."""
    for line in script.replace("\\\n", " ").splitlines():
        words = shlex.split(line, comments=True) if "frugan " in line and "$" not in line else []
        if calls := [place for place, word in enumerate(words) if word.rpartition("/")[2] == "frugan"]:
            yield words[calls[-1] + 1 :]


def save_pictures(folder, images):
    folder.mkdir(parents=True)
    for number, image in enumerate(images):
        Image.fromarray(image).save(folder / f"{number}.png")


@pytest.fixture(scope="module")
def cut_down():
    def offline(*arguments, **options):
        raise OSError

    def narrow(config, *rest, resolved=starting.resolved):
        model, optim = replace(config.model, width=config.model.width or 8), replace(config.optim, batch=4)
        return resolved(replace(config, model=model, optim=optim), *rest)

    def guessed(train, extra, test, design, seeds, device):
        return [(recipe, np.zeros((len(seeds), len(test)), int)) for recipe in experiment.RECIPES]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pretrained, "hub_cached", offline)
        patch.setattr(Budget, "is_spent", lambda budget, step, reserve: step > 0)
        patch.setattr(Budget, "judged_images", lambda budget, judge: 24)
        patch.setattr(starting, "resolved", narrow)
        patch.setattr(experiment, "answers", guessed)
        patch.setattr(experiment, "FEWEST_SYNTHETIC", 20)
        yield


@pytest.fixture(scope="module")
def files(tmp_path_factory, cut_down):
    """The data that the manual names, and two runs for the pages that start from one."""
    home, random = tmp_path_factory.mktemp("manual"), np.random.default_rng(0)

    def noise(count, *channels):
        return random.integers(0, 256, (count, 16, 16, *channels), dtype=np.uint8)

    for name in ("photos", "new-photos", "defects"):
        for split, count in (("train", 12), ("test", 6)):
            for label in ("crack", "dent"):
                save_pictures(home / name / split / label, noise(count, 3))
    shutil.make_archive(home / "neu-defects-64", "zip", home / "defects")
    save_pictures(home / "scans", noise(24))
    for split in ("train", "test"):
        save_pictures(home / "facades" / f"{split}A", noise(12, 3))
        save_pictures(home / "facades" / f"{split}B", (noise(12, 1) // 128 * 255).repeat(3, 3))
    shutil.copytree(home / "facades/testA", home / "translated")
    shutil.copy(home / "facades/testB/0.png", home / "sketch.png")
    np.savez(home / "mnist.npz", images=noise(80), labels=np.arange(80) % 2)
    frugan.train(home / "photos", home / "runs/a", steps=1, quiet=True)
    frugan.train(noise(12, 3), home / "runs/stacked", steps=1, scoring=False, quiet=True)
    return home


@pytest.fixture
def names(tmp_path):
    """What the manual's Python takes as given."""
    images, labels = torch.rand(8, 3, 8, 8), torch.arange(8) % 2
    torch.distributed.init_process_group("gloo", store=torch.distributed.HashStore(), rank=0, world_size=1)
    yield {
        "frugan": frugan,
        "torch": torch,
        "DataLoader": torch.utils.data.DataLoader,
        "DistributedDataParallel": torch.nn.parallel.DistributedDataParallel,
        "device": "cpu",
        "discriminator": torch.nn.Sequential(torch.nn.Conv2d(3, 4, 4), torch.nn.ReLU(), torch.nn.Conv2d(4, 1, 5)),
        "dataset": torch.utils.data.TensorDataset(images, labels),
        "labels": labels,
        "real": images,
        "fake": torch.rand_like(images),
        "real_images": "photos",
        "fake_images": "new-photos",
        "held_out": images.repeat(2, 1, 2, 2) * torch.rand(16, 3, 16, 16),
        "my_loop": lambda adversary, seed: torch.rand(16, 3, 16, 16),
        "my_generator": lambda images, labels, count: (255 - images, labels),
    }
    torch.distributed.destroy_process_group()


def make_room(code):
    """Examples that train into one folder are alternatives."""
    if re.search(r"train.* (--out |out=.)runs/a", code):
        shutil.rmtree("runs/a")


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda page: page.stem)
def test_a_pages_code_runs(page, files, names, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(files, tmp_path / "home"))
    found = blocks(page)
    tables = [text for language, text in found if language == "toml"]
    if page.stem == "studies":
        Path("mine.toml").write_text("".join(tables), "utf-8")
    else:
        for table in tables:
            assert configure("distgan", tomllib.loads(table)) != configure("distgan")
    for language, text in found:
        if language == "python":
            make_room(text)
            exec(text, names)
        elif language in ("sh", "bash"):
            for arguments in commands(text):
                make_room(" ".join(arguments))
                main(arguments + CHEAPER.get(arguments[0], []))


def test_the_manual_shows_every_command():
    shown = {words[0] for page in PAGES for _, text in blocks(page) for words in commands(text)}
    assert shown == set(COMMANDS) - {"presets"}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for target, _, heading in (link.partition("#") for link in re.findall(r"\]\(([^):]+)\)", page.read_text("utf-8"))):
        file = page.parent / target if target else page
        assert file.exists(), target
        if heading:
            titles = re.findall(r"^#+ (.*)", file.read_text("utf-8"), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles], target
