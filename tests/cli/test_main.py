import io
import tomllib
from pathlib import Path

import numpy as np
import pytest

from frugan.cli import COMMANDS, main

NO_FIGURES = {"presets", "translate"}


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example_and_figures_come_as_json(command, capsys):
    with pytest.raises(SystemExit) as stop:
        main([command, "--help"])
    words = " ".join(capsys.readouterr().out.split())
    assert stop.value.code == 0
    assert f"Example: frugan {command}" in words
    assert ("--json" in words) == (command not in NO_FIGURES)


def test_the_version_is_the_projects(capsys):
    main(["--version"])
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text("utf-8"))["project"]
    assert capsys.readouterr().out == f"frugan {project['version']}\n"


def test_a_system_error_names_its_file_and_no_number(capsys):
    with pytest.raises(SystemExit):
        main(["train", "photos", "--config", "missing.toml"])
    assert capsys.readouterr().err == "frugan: error: missing.toml: No such file or directory\n"


def test_a_name_that_the_pipe_cannot_encode_is_escaped(tmp_path, monkeypatch):
    np.savez(tmp_path / "a.npz", images=np.eye(16, dtype=np.uint8)[None].repeat(2, 0), labels=["cat", "\u732b"])
    monkeypatch.setattr("sys.stdout", io.TextIOWrapper(pipe := io.BytesIO(), "cp1252", write_through=True))
    main(["check", str(tmp_path / "a.npz"), "--sheet", str(tmp_path / "sheet.png")])
    assert rb"\u732b" in pipe.getvalue()


@pytest.mark.parametrize("words", ["check . --save a.npz", "check . --sheet a.png", "audit . . --sheet a.png"])
def test_nothing_is_written_among_the_images_that_were_read(tmp_path, monkeypatch, capsys, words):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit):
        main(words.split())
    assert "would be read as real" in capsys.readouterr().err and not list(tmp_path.iterdir())
