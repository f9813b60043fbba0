import numpy as np
import pytest

from samples import series


@pytest.mark.parametrize("level", [0.1, 0.7, 3.0])
def test_a_constant_truth_has_no_r2(level):
    data = series([*np.random.default_rng(0).normal(size=50), *[level] * 30])
    model = data[:50].direct.fit(response_lags=2)
    assert model.backtest(data[50:]).loss("r2").isnull().all()
