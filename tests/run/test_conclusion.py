import base64
import io
import json
import os
import re
import shutil
import subprocess
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pytest
import torch
from PIL import Image

import frugan
from frugan.cli import main
from frugan.config import Config
from frugan.data import read
from frugan.metrics import CopyDetector, load_judge
from frugan.model import Model
from frugan.run.conclusion import SEED, conclude
from frugan.run.folder import RunFolder, Source
from frugan.run.log import Log, records
from frugan.run.material import gather
from frugan.run.scoring import Scorer, at_most

HOSTILE = "<script>document.title='hacked'</script><img src=x>"


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    def values(self, name):
        return [attributes[name] for _, attributes in self.tags if name in attributes]


class Copier(torch.nn.Module):
    """Half of its images are training images, and the rest are noise."""

    def __init__(self, train):
        super().__init__()
        self.images = torch.nn.Parameter(train)

    def forward(self, noise, labels):
        fresh = (noise[:, :, None] * noise[:, None, :])[:, None, :16, -16:].tanh()
        chosen = (noise[:, 1].abs() * 1000).long() % len(self.images)
        return torch.where(noise[:, 0, None, None, None] > 0, self.images[chosen], fresh)


@pytest.fixture(scope="module")
def copier(tmp_path_factory):
    """The conclusion on a `Copier` of 18 private 16-bit images, none held out, with one hostile class name."""
    home = tmp_path_factory.mktemp("secret-ward")
    images = np.random.default_rng(0).integers(0, 4096, (18, 16, 16), dtype=np.uint16)
    np.savez(home / "jane-doe.npz", images=images, labels=np.arange(18) % 2)
    config, folder = Config(size="16"), RunFolder(home / "run")
    material = gather(home / "jane-doe.npz", config, 1)
    train = material.unit(material.train)[:]
    detector = CopyDetector(train)
    model = Model(Copier(train), config.model, material.shape, material.intensity, (HOSTILE, "w" * 90), (9, 9))
    model.facts, model.copies = {"step": 20}, detector.flags
    judge = replace(load_judge("random"), note=f"There are no weights in {home}.")
    with folder.locked():
        folder.describe(config, Source(str(home), ""))
        log = Log(folder, 0, 0, False)
        for step in (10, 20):
            log.write("score", step, kid=1 / step, copy_rate=0.5, variety=1.0, sound=False)
            log.write("losses", step, **{HOSTILE.replace("/", ""): 1.0})
        log.write("rollback", 0, number=1)
        facts = conclude(model, Scorer(judge, material, detector, 200), config, folder, log)
        log.close()
    return folder, facts, model


def test_a_run_ends_with_a_report_and_its_facts(trained_run):
    facts, page = frugan.load(trained_run).facts, Page((trained_run / "report.html").read_text("utf-8"))
    assert {"verdict", "samples", "scores", "audit", "progress", "interpolation", "settings"} <= set(page.values("id"))
    assert all(sentence.replace("`", "") in page.text for sentence in facts["verdict"])
    assert facts["scores"]["kid"]["floor"]["counts"] == [12, 48]
    assert facts["scores"]["kid"]["counts"] == [12, 256] and "of 1,000 samples" in " ".join(facts["verdict"])
    assert facts["scores"]["kid"]["value"] > facts["scores"]["kid"]["floor"]["real"]
    assert "same 12 held-out images picked this model" in page.text
    assert "seconds" not in json.dumps(facts)
    assert records(RunFolder(trained_run), "final")[0]["verdict"] == facts["verdict"]


def test_a_copier_is_exposed(copier):
    folder, facts, model = copier
    samples = torch.cat([part.images for part in model.draw(200, SEED, keep_copies=True)])
    planted = (samples[:, None] == model.generator.images).flatten(2).all(2).any(1)
    assert facts["copy_rate"] == pytest.approx(int(planted.sum()) / 200, abs=0.02)
    for words in (
        "No checkpoint was sound",
        "look like copies of training",
        "Too few images were held out",
        "diverged once",
    ):
        assert words in " ".join(facts["verdict"])
    assert (folder.private / "nearest.png").exists()


def test_the_page_holds_no_training_image_and_no_path(copier):
    folder, facts, model = copier
    text = folder.report.read_text("utf-8")
    assert not re.search("secret-ward|jane-doe", text + json.dumps(facts) + folder.log.read_text())

    def copies(file):
        pixels = torch.tensor(np.asarray(Image.open(file))[2:, 2:, 0]) / 127.5 - 1
        return model.copies(pixels.unfold(0, 64, 66).unfold(1, 64, 66).flatten(0, 1)[:, None, ::4, ::4])

    shown = [copies(io.BytesIO(base64.b64decode(source.partition(",")[2]))) for source in Page(text).values("src")]
    assert len(torch.cat(shown)) == 56
    assert not torch.cat(shown).any()
    assert copies(folder.private / "nearest.png").all()


def test_names_stay_text_and_nothing_is_fetched(copier):
    page = Page(copier[0].report.read_text("utf-8"))
    assert HOSTILE in page.text
    assert not {"script", "link", "a", "iframe"} & {tag for tag, _ in page.tags}
    assert all(source.startswith("data:image/") for source in page.values("src"))


FRAMES = """<body><script>
onload = () => document.body.append(JSON.stringify([...document.querySelectorAll("iframe")].map(frame => {
  const page = frame.contentDocument;
  return {
    title: page.title, text: page.querySelector("#samples").innerText,
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    pictures: [...page.images].map(image => image.naturalWidth > 0 && image.width > 200),
    curves: [...page.querySelectorAll("polyline")].map(line => line.getBoundingClientRect().width > 50),
  };
})));
</script><iframe src="report.html" width="1200"></iframe><iframe src="report.html" width="340"></iframe>"""


@pytest.mark.skipif(shutil.which("chromium") is None, reason="needs chromium on PATH")
def test_a_browser_shows_it_wide_and_narrow(copier, tmp_path):
    shutil.copy(copier[0].report, tmp_path)
    (tmp_path / "frames.html").write_text(FRAMES)
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
    flags += ["--disable-component-update", "--disable-sync", "--allow-file-access-from-files", "--dump-dom"]
    flags += ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    command = ["chromium", *flags, f"--user-data-dir={tmp_path / 'profile'}", (tmp_path / "frames.html").as_uri()]
    shown = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, check=True).stdout
    wide, narrow = json.loads(Page(shown.rpartition("</iframe>")[2]).text)
    for frame in (wide, narrow):
        assert (frame["title"], frame["overflow"]) == ("frugan report", 0)
        assert HOSTILE in frame["text"]
        assert (frame["pictures"], frame["curves"]) == ([True] * 5, [True] * 4)


def test_cyclegan_is_scored_both_ways_and_shows_no_picture(tmp_path, tiny):
    random = np.random.default_rng(0)
    for domain, low in (("trainA", 0), ("trainB", 150)):
        (tmp_path / "data" / domain).mkdir(parents=True)
        for number in range(24):
            pixels = random.integers(low, low + 100, (32, 32, 3), dtype=np.uint8)
            Image.fromarray(pixels).save(tmp_path / "data" / domain / f"{number}.png")
    flags = ["--preset", "cyclegan", "--steps", "1", "--size", "32", "--data.holdout", "0.5", *tiny]
    main(["train", str(tmp_path / "data"), "--out", str(tmp_path / "run"), *flags])
    model, page = frugan.load(tmp_path / "run"), Page((tmp_path / "run/report.html").read_text("utf-8"))
    assert model.facts["copy_rate"] is None
    assert [model.facts["scores"][f"{way}/kid"]["counts"] for way in ("a_to_b", "b_to_a")] == [[12, 12]] * 2
    for way in (model.classes, model.classes[::-1]):
        assert "translations from {} to {}".format(*way) in " ".join(model.facts["verdict"])
    assert page.values("src") == []


@pytest.mark.parametrize(
    ("sizes", "counts"),
    [
        ({"trainA": 10, "trainB": 12, "testA": 11}, [[12, 10], [10, 12]]),
        ({"trainA": 10, "trainB": 12, "testA": 11, "testB": 1}, [[12, 10], [10, 12]]),
        ({"trainA": 12, "trainB": 1}, None),
    ],
)
def test_cyclegan_finishes_with_few_images_of_one_domain(tmp_path, tiny, sizes, counts):
    random = np.random.default_rng(0)
    for name, size in sizes.items():
        (tmp_path / "data" / name).mkdir(parents=True)
        for number, pixels in enumerate(random.integers(0, 255, (size, 32, 32), dtype=np.uint8)):
            Image.fromarray(pixels).save(tmp_path / "data" / name / f"{number}.png")
    main(
        ["train", str(tmp_path / "data"), "--out", str(tmp_path / "run"), "--preset", "cyclegan", "--steps", "1", *tiny]
    )
    scores = frugan.load(tmp_path / "run").facts.get("scores")
    assert (scores and [scores[f"{way}/kid"]["counts"] for way in ("a_to_b", "b_to_a")]) == counts


def test_a_rare_domain_is_not_lost_among_the_images_that_are_judged():
    images = read(np.random.default_rng(0).integers(0, 255, (1000, 2, 2, 1), dtype=np.uint8))
    lopsided = replace(images, labels=(np.arange(1000) < 10).astype(np.int64), classes=("A", "B"))
    assert np.bincount(at_most(lopsided, 64, evenly=True).labels).tolist() == [32, 10]
