from frugan.run.display import Display


def test_the_bar_shows_time_left_and_is_erased_when_training_ends(monkeypatch, capsys):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    display = Display()
    with display.training():
        display.update(214, 1121.0, 0.8, 8.0, "")
    shown = capsys.readouterr().out
    assert "0:00:08 left  step 214  1,121 images/s" in shown and shown.endswith("\x1b[2K")
