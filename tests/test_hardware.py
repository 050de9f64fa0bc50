import pytest
import torch

from frugan.hardware import usable_threads


@pytest.mark.parametrize(
    ("quota", "threads"), [("max 100000", 64), ("250000 100000", 3), ("9900000 100000", 64), (None, 64)]
)
def test_threads_follow_a_containers_quota(tmp_path, monkeypatch, quota, threads):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 64)
    if quota:
        (tmp_path / "cpu.max").write_text(f"{quota}\n")
    assert usable_threads(tmp_path / "cpu.max") == threads
