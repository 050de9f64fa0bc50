from frugan.report.charts import MOST_POINTS, chart


def drawn(values, last=None):
    records = [{"step": 10 * place, "loss": value} for place, value in enumerate(values)]
    return chart("title", records, {"loss": "name"}, 10, last or 10 * (len(values) - 1))


def test_points_lie_where_the_axes_say():
    found = drawn([-1, 3, None, None, 1])
    assert found.lines == {"name": [(0, 100), (25, 0), (100, 50)]}
    assert found.levels == [(100, "-1"), (75, "0"), (50, "1"), (25, "2"), (0, "3")]
    assert found.steps == [(0, "0"), (25, "10"), (50, "20"), (75, "30"), (100, "40")]
    assert found.kept == 25


def test_a_wide_range_is_logarithmic():
    found = drawn([1000, 100, 10])
    assert found.lines["name"] == [(0, 0), (50, 50), (100, 100)]
    assert [label for _, label in found.levels] == ["10", "100", "1,000"]


def test_flat_long_and_single_series():
    assert drawn([0, 0]).lines["name"] == [(0, 100), (100, 100)]
    assert len(drawn(range(5000)).lines["name"]) == MOST_POINTS
    assert drawn([1], last=5) is None
