"""Fit plus forecast beside darts, skforecast, mlforecast and a plain scikit-learn loop."""

import compileall
import statistics
import subprocess
import sys
from dataclasses import replace

from contenders import Job, darts, mlforecast, plain_loop, skforecast, xforecast_
from measuring import measure
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import Ridge
from sklearn.tree import DecisionTreeRegressor

import xforecast

EACH = Job(500, 1_000, 14, 14, Ridge())
POOLED = Job(2_000, 1_000, 28, 14, Ridge(), pooled=True)
BACKTEST = Job(200, 1_000, 14, 14, Ridge(), origins=200)
TREES = Job(300, 730, 14, 7, HistGradientBoostingRegressor(random_state=0), pooled=True)
# skforecast has no pooled direct forecaster.
LINEAR = {
    "Ridge() per series": (EACH, darts, skforecast, mlforecast),
    "Ridge() pooled": (POOLED, darts, mlforecast),
    "Ridge() per series, gaps and leading": (replace(EACH, gappy=True), plain_loop),
    "Ridge() pooled, gaps and leading": (replace(POOLED, gappy=True), plain_loop),
    "Ridge() pooled, 200 x 500": (Job(200, 500, 14, 7, Ridge(), True), darts, mlforecast),
    "Ridge() pooled, 20,000 x 100": (Job(20_000, 100, 12, 6, Ridge(), True), darts, mlforecast),
    "Ridge() pooled, 20 x 20,000": (Job(20, 20_000, 48, 24, Ridge(), True), darts, mlforecast),
    "Ridge() pooled, recursive": (replace(POOLED, steps=56, recursive=True), mlforecast, darts),
    "backtest per series": (BACKTEST, darts, skforecast),
    "backtest pooled": (replace(BACKTEST, pooled=True), darts),
    "one short series": (Job(1, 500, 7, 7, Ridge()), darts, skforecast),
}
OTHERS = {
    "HistGradientBoostingRegressor pooled": (TREES, darts, mlforecast),
    "decision tree per series": (
        replace(EACH, learner=DecisionTreeRegressor()),
        plain_loop,
    ),
}


def beside_peers(jobs):
    for name, (job, *peers) in jobs.items():
        ours, our_memory = measure(xforecast_, job)
        theirs = {peer.__name__: measure(peer, job) for peer in peers}
        fastest, its_memory = min(theirs.values())
        yield {
            "job": name,
            "seconds": ours,
            "peers' seconds": ", ".join(f"{k} {v[0]:.3g}" for k, v in theirs.items()),
            "times the fastest": fastest / ours,
            "MB": our_memory,
            "its MB": its_memory,
        }


def linear(folder):
    return beside_peers(LINEAR)


def trees(folder):
    return beside_peers(OTHERS)


def default_learner(folder):
    for name, (job, *_) in list(LINEAR.items())[:4]:
        ridge, default = (measure(xforecast_, j)[0] for j in (job, replace(job, learner="linear")))
        yield {"job": name, '"linear" seconds': default, "times Ridge()": default / ridge}


def importing(folder):
    script = (
        "import time, xarray, dask, sklearn; began = time.perf_counter(); import xforecast; "
        "print(time.perf_counter() - began)"
    )
    compileall.compile_dir(xforecast.__path__[0], quiet=1)  # as pip does when it installs
    times = [float(subprocess.check_output([sys.executable, "-c", script])) for _ in range(5)]
    yield {"import xforecast, seconds": statistics.median(times)}
