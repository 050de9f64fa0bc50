import numpy as np
import pytest
from huggingface_hub import ModelCard
from markdown_it import MarkdownIt
from model_tools import untrained

import frugan
from frugan.cli import main
from frugan.export import export_hub


def test_a_folder_opens_again_and_its_card_has_the_facts(trained_run, shapes, tmp_path):
    main(["export", str(trained_run), "--out", str(tmp_path), "--license", "cc-by-4.0"])
    assert {file.name for file in tmp_path.iterdir()} == {
        "README.md",
        "config.json",
        "model.safetensors",
        "samples.png",
    }
    model, card = frugan.load(trained_run), ModelCard.load(tmp_path / "README.md")
    assert np.array_equal(frugan.load(tmp_path).sample(3), model.sample(3, keep_copies=True))
    assert (card.data.license, card.data.library_name) == ("cc-by-4.0", "frugan")
    assert f"Training images: {model.facts['images']}" in card.text
    assert f"copy rate is {model.facts['copy_rate']:.1%}" in card.text
    assert f"| {model.facts['scores']['kid']['value']:.4g} |" in card.text and "no pretrained parts" in card.text
    assert not any(shapes.name.encode() in file.read_bytes() for file in tmp_path.iterdir())
    with pytest.raises(frugan.FruganError, match="never overwritten"):
        export_hub(model, tmp_path)


def test_names_stay_text(tmp_path):
    names = ["<script>x</script>", "[a](b) ![c](d)", "`` *a* `", "a\n---\n# b", "a|b: {c}", "`"]
    model = untrained(names)
    model.facts |= {"verdict": names[:3], "pretrained": {"resnet18.a1_in1k": "apache-2.0"}}
    export_hub(model, tmp_path, "other\ntags: [x]")
    card = ModelCard.load(tmp_path / "README.md")
    assert card.data.license == "other\ntags: [x]" and "x" not in card.data.tags
    inline = [token for block in MarkdownIt().parse(card.text) for token in block.children or ()]
    assert {token.type for token in inline} == {"text", "code_inline"}
    assert {" ".join(name.split()) for name in names} <= {token.content for token in inline}
    assert "apache-2.0" in card.text and "never audited" in card.text and "never scored" in card.text
    assert not (tmp_path / "samples.png").exists()
