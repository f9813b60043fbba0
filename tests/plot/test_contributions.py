import numpy as np
import pytest
import xarray as xr
from matplotlib.figure import Figure

import xforecast as xf
from samples import panel
from stamps import CLOCKS


def draw(terms):
    ax = xf.plot.explanation(terms, ax=Figure().subplots())
    ax.figure.draw_without_rendering()
    return ax


def made_up(**values):
    values = {name.replace("_", " "): row for name, row in values.items()}
    return xr.DataArray(list(values.values()), {"term": list(values), "time": [5, 6]})


def test_gains_are_stacked_on_the_usual_level_and_losses_hang_from_it():
    ax = draw(made_up(usual_level=[10, 10], a=[1, -2], nothing=[0, 0], b=[3, 4], c=[-1, -1]))
    assert [list(line.get_ydata()) for line in ax.lines] == [[13, 11], [10, 10]]
    ends = {
        bars.get_label(): [(bar.get_y(), bar.get_y() + bar.get_height()) for bar in bars]
        for bars in ax.containers
    }
    assert ends == {"a": [(10, 11), (10, 8)], "b": [(11, 14), (10, 14)], "c": [(10, 9), (8, 7)]}


def test_the_smallest_of_many_terms_are_joined_and_names_stay_text():
    ax = draw(made_up(**{f"${n}$^": [n, n] for n in range(1, 13)}))
    assert [bars.get_label() for bars in ax.containers][-2:] == [r"\$12\$^", "3 other terms"]
    assert ax.containers[-1][0].get_height() == 6


@pytest.mark.parametrize("clock", CLOCKS)
@pytest.mark.parametrize("horizon", [1, 3])
def test_any_clock(clock, horizon):
    data = panel(time=CLOCKS[clock](60)).y[:, 0, 0]
    model = data.direct.fit(horizon=horizon, response_lags=1)
    ax = draw(model.explain(data))
    np.testing.assert_allclose(ax.lines[0].get_ydata(), model.forecast(data))
    assert len(ax.containers[0]) == horizon


def test_other_arrays_are_refused():
    data = panel()
    with pytest.raises(ValueError, match=r"model\.explain"):
        draw(data.y)
    with pytest.raises(ValueError, match="Select one series"):
        draw(data.direct.fit("y").explain(data))
