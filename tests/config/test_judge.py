import pytest

from frugan.config.judge import JudgeConfig
from frugan.errors import FruganError


@pytest.mark.parametrize(
    ("network", "resolution", "cause"),
    [("auto", 64, "multiple of 14"), ("fid", 128, "299"), ("inception", 32, "at least 75"), ("random", 0, "from 14")],
)
def test_a_resolution_that_the_network_cannot_take(network, resolution, cause):
    with pytest.raises(FruganError, match=cause):
        JudgeConfig(network, resolution)
