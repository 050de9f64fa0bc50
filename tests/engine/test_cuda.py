import pytest
import torch
from engines import RECIPES, small_engine

import frugan

pytestmark = [pytest.mark.cuda, pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")]


@pytest.fixture(autouse=True)
def repeatable_kernels():
    with torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False):
        yield


def advanced(engine, steps):
    for _ in range(steps):
        engine.advance(engine.step / 20)
    return engine


def assert_same_step(one, other):
    """Adam turns a rounding error in a gradient near zero into a whole step, so compare its moments, in bulk."""
    means = [torch.cat([v.flatten() for k, v in e.state().items() if k.endswith("/mean")]) for e in (one, other)]
    assert means[0].norm() > 0 and (means[0] - means[1]).norm() < 0.02 * means[0].norm()


@pytest.mark.parametrize(("preset", "settings"), RECIPES)
def test_a_captured_step_equals_an_eager_one_from_a_restored_state(preset, settings, resnet_weights):
    judge = {"weights": resnet_weights}
    captured, eager = (
        small_engine(preset, "cuda", judge=judge, hardware={"capture": on, "precision": "float32"}, **settings)
        for on in (True, False)
    )
    eager.restore(advanced(captured, 6).state())
    assert_same_step(advanced(captured, 1), advanced(eager, 1))


def test_a_lazy_penalty_gets_a_graph_of_its_own():
    settings = {"objective": {"r1": 10.0, "lazy": 2}}
    captured, eager = (
        small_engine("dag", "cuda", hardware={"capture": on, "precision": "float32"}, **settings)
        for on in (True, False)
    )
    advanced(captured, 10)
    for _ in range(2):
        eager.restore(captured.state())
        assert_same_step(advanced(captured, 1), advanced(eager, 1))


@pytest.mark.parametrize("capture", [False, True])
def test_a_run_resumes_on_the_gpu_and_samples_on_the_cpu(tmp_path, shapes, capture):
    frugan.train(shapes, tmp_path / "run", steps=10, hardware={"capture": capture}, judge={"network": "random"})
    model = frugan.resume(tmp_path / "run", steps=20)
    on_gpu, on_cpu = (
        each.sample(8, keep_copies=True).astype(int) for each in (model, frugan.load(tmp_path / "run", "cpu"))
    )
    assert model.device.type == "cuda" and abs(on_gpu - on_cpu).max() <= 2
