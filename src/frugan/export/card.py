"""The model card: Markdown under the Hub's YAML header. Text from a model file is never markup in it."""

import json
import re
from collections.abc import Mapping
from typing import Any

from frugan.data.writer import SYNTHETIC
from frugan.export.description import description
from frugan.model import Model

GRID_FILE = "samples.png"


def model_card(model: Model, licence: str | None, *, pictured: bool) -> str:
    """The text of ``README.md``."""
    translates = model.settings.family == "cyclegan"
    header = {
        "library_name": "frugan",
        "pipeline_tag": "image-to-image" if translates else "unconditional-image-generation",
        "tags": ["frugan", "gan", "synthetic-data"],
        **({"license": licence} if licence else {}),
    }
    channels, height, width = model.shape
    kind = {1: "grey", 3: "colour"}.get(channels, f"{channels}-channel")
    title = f"# A {'translator' if translates else 'generator'} of {height}x{width} {kind} images"
    blocks = [
        "\n".join(["---", *(f"{key}: {json.dumps(value)}" for key, value in header.items()), "---"]),
        title,
        f"Trained with frugan. It marks each file that it writes: {SYNTHETIC}",
        *([f"![Samples, with copies of training images filtered out]({GRID_FILE})"] if pictured else []),
        *_use(model, translates),
        *_data(model),
        *_quality(model.facts),
        "## Copies of training images",
        " ".join(model.cautions()),
        "These files hold no training image, so they cannot filter copies out. "
        "An audit is evidence, not a privacy guarantee.",
        *_licences(model.facts, licence),
    ]
    return "\n\n".join(blocks) + "\n"


def _use(model: Model, translates: bool) -> list[str]:
    call = (
        'frugan.translate("FOLDER", "images/", "translated/", to="B")'
        if translates
        else 'images = frugan.load("FOLDER").sample(16, seed=0)  # [16, H, W, C], in source units'
    )
    mapping = _code(description(model)["to_source"])
    return [
        "## Use",
        f"```python\nimport frugan\n\n{call}\n```",
        "`FOLDER` is the path of these files, or their name on the Hub, as `hf://owner/name`. "
        f"The generator's own output is in [-1, 1]; in the source's {_text(model.intensity.dtype)} it is {mapping}.",
    ]


def _data(model: Model) -> list[str]:
    facts, settings = model.facts, model.settings
    rows = {
        "Training images": facts.get("images"),
        "Held-out images": facts.get("held_out"),
        "Training steps": facts.get("step"),
        "Family and network": f"{settings.family}, {settings.network}",
        "Parameters": sum(weight.numel() for weight in model.generator.parameters()),
    }
    lines = [f"- {name}: {_shown(value)}" for name, value in rows.items() if value is not None]
    counted = zip(model.classes, model.class_counts, strict=False)
    classes = [f"- {_code(name)}: {_shown(count)} images" for name, count in counted]
    return ["## Training", "\n".join(lines), *(["Classes, in order:", "\n".join(classes)] if classes else [])]


def _quality(facts: Mapping[str, Any]) -> list[str]:
    verdict = [_text(sentence) for sentence in facts.get("verdict", ())]
    if not facts.get("scores"):
        return ["## Scores", *verdict, "This model was never scored."]
    rows = [
        "| score | value | 95% interval | better | this model and real images, at equal counts | network | images |",
        "|---|---|---|---|---|---|---|",
    ]
    for key, score in facts["scores"].items():
        direction, floor, interval = key.rpartition("/")[0].replace("_", " "), score["floor"], score["interval"]
        cells = [
            f"{direction} {score['name']}".strip(),
            _shown(score["value"]),
            " to ".join(map(_shown, interval or ())),
            "lower" if score["lower_is_better"] else "higher",
            f"{_shown(floor['fake'])} and {_shown(floor['real'])}" if floor else "",
            f"{score['network']}; {score['resize']}",
            "{} real, {} generated".format(*map(_shown, score["counts"])),
        ]
        rows.append(f"| {' | '.join(map(_text, cells))} |")
    return ["## Scores", *verdict, "\n".join(rows), "Compare a score only with one of the same network and counts."]


def _licences(facts: Mapping[str, Any], licence: str | None) -> list[str]:
    lines = [f"This model: {_code(licence) if licence else 'no licence was stated'}."]
    lines += [
        f"Pretrained network used in training: {_code(name)}, under {_code(terms)}."
        for name, terms in facts.get("pretrained", {}).items()
    ]
    if facts.get("fine_tuned"):
        lines.append("It was fine-tuned from an earlier model, whose licence applies to it too.")
    if len(lines) == 1:
        lines.append("It has no pretrained parts: all its weights were trained from a random start.")
    if facts.get("scores"):
        lines.append("No weights of the network that scored it are included.")
    lines.append("The terms of the training images may apply to the model and its samples.")
    return ["## Licences", "\n".join(f"- {line}" for line in lines)]


def _shown(value: object) -> str:
    return f"{value:,}" if isinstance(value, int) else f"{value:.4g}" if isinstance(value, float) else _text(value)


def _text(value: object) -> str:
    return re.sub(r"[\\`*_\[\]<>|&#$~]", r"\\\g<0>", " ".join(str(value).split()))


def _code(value: object) -> str:
    """A code span, inside which nothing is markup or a link."""
    text = " ".join(str(value).split())
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}" if "`" in text or not text else f"`{text}`"
