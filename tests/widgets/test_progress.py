import pytest
from tqdm.notebook import tqdm

from xforecast import threads


@pytest.mark.parametrize("n_done", [3, 5])
def test_a_notebooks_bar_goes_even_if_the_work_ends_early(monkeypatch, n_done):
    monkeypatch.setattr("tqdm.auto.tqdm", tqdm)
    monkeypatch.setattr(threads, "QUIET_SECONDS", 0)
    with threads.showing_progress("Fitting"), threads.progress_bar(5) as advance:
        for _ in range(n_done):
            advance()
    row = advance.__self__.container
    assert row.children[1].bar_style != "danger"
    assert row.comm is None
