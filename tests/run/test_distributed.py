"""Jobs of two processes on loopback, with the environment that torchrun gives them."""

import os
import socket
import subprocess
import sys

import pytest
import torch
from child_runs import engine_weights, launch, run_in_child, status, wait_for

from frugan.run.folder import RunFolder
from frugan.run.position import Checkpoint


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return str(probe.getsockname()[1])


def ranks():
    shared = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": free_port(), "WORLD_SIZE": "2", "GLOO_SOCKET_IFNAME": "lo"}
    return [shared | {"RANK": str(rank)} for rank in range(2)]


pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="names Linux's loopback interface")


def test_two_processes_equal_one_with_twice_the_batch_and_stay_equal_on_different_heads(tmp_path):
    cases = {"flipping": "exact", "dihedral": "sampled"}
    children = [run_in_child(engine_weights, (cases, tmp_path / f"{n}.pt"), each) for n, each in enumerate(ranks())]
    engine_weights(cases, tmp_path / "alone.pt")
    assert [status(child) for child in children] == [0, 0]
    first, second, alone = (torch.load(tmp_path / f"{name}.pt") for name in (0, 1, "alone"))
    torch.testing.assert_close(first, second, rtol=0, atol=0)
    torch.testing.assert_close(first["flipping"], alone["flipping"], rtol=0, atol=1e-5)
    assert not torch.allclose(first["dihedral"], alone["dihedral"], atol=1e-4)


def test_a_dead_rank_ends_the_job_and_the_run_resumes(tmp_path, shapes, tiny):
    run, errors = RunFolder(tmp_path / "run"), tmp_path / "errors.txt"
    command = ["train", shapes, "--out", run.path, "--steps", 100_000, "--no-scoring", *tiny]
    environments = ranks()
    leader, follower = (
        launch(*command, environment=environments[0], errors=errors),
        launch(*command, environment=environments[1]),
    )
    wait_for(run.checkpoint.exists)
    follower.kill()
    assert status(leader) == 1 and "lost contact" in errors.read_text() and "Traceback" not in errors.read_text()
    steps = int(Checkpoint.open(run.checkpoint).now["step"]) + 5
    children = [launch("resume", run.path, "--steps", steps, environment=each) for each in ranks()]
    assert [status(child) for child in children] == [0, 0]
    assert Checkpoint.open(run.checkpoint).now["step"] == steps


def test_two_torchrun_nodes_train_together_and_only_one_writes(tmp_path, shapes, tiny):
    port = free_port()
    nodes = []
    for node in range(2):
        (tmp_path / str(node)).mkdir()
        torchrun = (
            f"-m torch.distributed.run --nnodes 2 --node-rank {node} --master-addr 127.0.0.1 --master-port {port}"
        )
        command = [sys.executable, *torchrun.split(), "-m", "frugan", "train", shapes, "--steps", "5", *tiny]
        environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
        nodes.append(
            subprocess.Popen(command, cwd=tmp_path / str(node), stdout=subprocess.PIPE, text=True, env=environment)
        )
    printed = [node.communicate(timeout=240)[0] for node in nodes]
    assert [node.returncode for node in nodes] == [0, 0]
    assert "in 2 processes" in printed[0] and not printed[1]
    assert (tmp_path / "0" / "runs" / "001" / "report.html").exists() and not list((tmp_path / "1").iterdir())
