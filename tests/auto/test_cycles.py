import numpy as np
import pytest

from xforecast.auto.cycles import find_cycles

TIME = np.arange(600)


def wave(period):
    return np.sin(2 * np.pi * TIME / period)


@pytest.mark.parametrize("seed", range(5))
def test_several_cycles_are_found_strongest_first_without_known_harmonics(seed):
    noise = np.random.default_rng(seed).normal(size=(1, 600))
    found = find_cycles(wave(11) + 2 * wave(29.53) + 2 * wave(3.5) + noise + TIME / 50, [7])
    assert found == pytest.approx((29.53, 11), rel=0.01)


def test_noise_walks_lines_and_spikes_have_none():
    rng = np.random.default_rng(0)
    noise = rng.normal(size=(100, 1, 200))
    counts = rng.poisson(0.05, noise.shape) * 1.0
    awkward = [np.zeros((1, 200)), np.arange(200.0)[None], np.eye(200)[[50]]]
    records = [*noise, *noise.cumsum(axis=-1), *counts, *awkward]
    assert sum(bool(find_cycles(values, [])) for values in records) <= 1
