import dataclasses
import tomllib

import pytest
import tomli_w
from hypothesis import given, settings
from hypothesis import strategies as st

from frugan.config import Config
from frugan.config.schema import as_data, updated
from frugan.errors import FruganError
from frugan.presets import preset, read_toml, summaries

seeded = settings(derandomize=True, max_examples=200, deadline=None, database=None)


def paths(section, prefix=()):
    for field in dataclasses.fields(section):
        value = getattr(section, field.name)
        yield (*prefix, field.name)
        if dataclasses.is_dataclass(value):
            yield from paths(value, (*prefix, field.name))


scalars = (
    st.booleans()
    | st.integers()
    | st.integers(0, 64)
    | st.floats()
    | st.floats(0, 1)
    | st.text(max_size=4)
    | st.dates()
)
values = scalars | st.lists(scalars, max_size=3) | st.dictionaries(st.text(max_size=4), scalars, max_size=2)


@seeded
@given(st.sampled_from(list(paths(Config()))), values)
def test_any_value_is_refused_in_one_line_or_survives_a_file(path, value):
    for key in reversed(path):
        value = {key: value}
    try:
        config = updated(Config(), value)
    except FruganError as error:
        assert "\n" not in str(error)
    else:
        assert updated(Config(), tomllib.loads(tomli_w.dumps(as_data(config)))) == config


@pytest.mark.parametrize("name", summaries())
def test_every_preset_survives_a_file(name):
    assert updated(Config(), tomllib.loads(tomli_w.dumps(as_data(preset(name))))) == preset(name)


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("[optim]\nbacth = 3", "did you mean 'batch'"),
        ("batch = 3", "did you mean 'optim.batch'"),
        ("steps = 1.5", "whole number"),
        ("steps = true", "whole number"),
        ("labels = 'no'", "true or false"),
        ("optim = 3", r"write \[optim\]"),
        ("objective.loss = 'Hinge'", "did you mean 'hinge'"),
        ("optim.betas = [0.5]", "takes 2 values"),
        ("seed = ", "not TOML"),
    ],
)
def test_mistakes_say_what_to_change(tmp_path, text, advice):
    (tmp_path / "mine.toml").write_text(text)
    with pytest.raises(FruganError, match=advice):
        updated(Config(), read_toml(tmp_path / "mine.toml"))


def test_values_are_taken_as_people_type_them():
    config = updated(Config(), {"size": 64, "minutes": 5, "augment": {"transforms": "flipping", "lambda-d": 1}})
    assert (config.size, config.minutes, config.augment.transforms, config.augment.lambda_d) == (
        "64",
        5,
        ("flipping",),
        1,
    )
