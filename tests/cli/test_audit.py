import json

import numpy as np
import pytest
from garments import PIXELS

import frugan
from frugan.cli import main


@pytest.fixture
def audit(tmp_path, capsys):
    def run(samples, *flags):
        for name, images in (("train", PIXELS[:400]), ("held", PIXELS[400:700]), ("samples", samples)):
            np.savez(tmp_path / name, images=images)
        train, held, drawn = (str(tmp_path / f"{name}.npz") for name in ("train", "held", "samples"))
        main(["audit", train, drawn, "--holdout", held, *flags])
        out = capsys.readouterr().out
        return json.loads(out) if "--json" in flags else out

    return run


def test_planted_copies_and_rotations_are_read_back(audit):
    found = audit(np.concatenate([PIXELS[:60], np.rot90(PIXELS[700:790], 1, (1, 2)), PIXELS[790:940]]), "--json")
    assert found["copy_rate"] == pytest.approx(0.2, abs=0.02)
    assert found["leak_rate"] == pytest.approx(0.3, abs=0.1)
    assert (found["copying"], found["leaking"], found["collapsed"]) == (True, True, False)
    assert found["calibration"]["held_out"] == 300


def test_fresh_images_pass_and_a_sheet_is_never_overwritten(audit, tmp_path):
    sheet = tmp_path / "nearest.png"
    assert audit(PIXELS[700:], "--sheet", str(sheet)).startswith("No problem was found.")
    before = sheet.read_bytes()
    with pytest.raises(SystemExit):
        audit(PIXELS[:50], "--sheet", str(sheet))
    assert sheet.read_bytes() == before


def test_a_constant_generator_is_flagged(audit):
    assert "collapsed" in audit(np.full((50, 28, 28, 1), 128, np.uint8)).splitlines()[0]


def test_a_few_samples_get_a_copy_rate_and_a_reason_for_no_leak_rate(audit):
    found = audit(PIXELS[:8], "--json")
    assert (found["copy_rate"], found["leak_rate"]) == (1, None)
    assert "at least 20" in found["notes"][0]


def test_a_run_is_audited_on_its_own_split_and_other_images_as_a_whole(trained_run, shapes, capsys):
    main(["audit", str(shapes), str(trained_run), "--count", "19", "--json"])
    found, images = json.loads(capsys.readouterr().out), np.load(shapes)["images"]
    assert (found["counts"], found["calibration"]["held_out"]) == ([48, 19], 12)
    assert frugan.audit(images[:55], trained_run, count=19).counts == (55, 19)
