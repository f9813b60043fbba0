"""Training a network on batches drawn from the series."""

from __future__ import annotations

import math
import threading
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from sklearn.base import BaseEstimator

from xforecast.learners.neural.arrangement import Arrangement
from xforecast.learners.neural.network import Network, one_thread
from xforecast.learners.training_rows import LazyTable
from xforecast.threads import progress_bar, stop_if_abandoned

BUILT_VALUES = 2**19  # rows are built for several batches at a time, up to this many values
MOST_VALIDATED = 2**14
# The first optimiser imports much of PyTorch, which is not safe from two threads at once.
_first_optimiser = threading.Lock()


class Examples(NamedTuple):
    """Tables that are read by row number, with a weight for each row."""

    rows: np.ndarray | LazyTable
    targets: np.ndarray | LazyTable
    weights: np.ndarray

    def batches(
        self, chosen: np.ndarray, size: int, inputs: Arrangement, device: torch.device
    ) -> Iterator[tuple[torch.Tensor, ...]]:
        """Yield the network's inputs, then the targets and weights, for the chosen rows."""
        built = size * max(BUILT_VALUES // (size * (self.rows.shape[1] + len(inputs.ahead))), 1)
        for start in range(0, len(chosen), built):
            some = chosen[start : start + built]
            rows = self.rows[some]
            targets = inputs.scale_targets(rows, self.targets[some])
            arrays = [*inputs.arrange(rows), targets, self.weights[some]]
            tensors = [torch.as_tensor(np.ascontiguousarray(a, np.float32)) for a in arrays]
            yield from zip(*(tensor.to(device).split(size) for tensor in tensors), strict=True)


class Trained(NamedTuple):
    """The weights to keep, and each epoch's mean squared error in the table's units."""

    weights: dict[str, np.ndarray]
    losses: list[float]
    validation_losses: list[float]


def train(
    settings: BaseEstimator,
    inputs: Arrangement,
    training: Examples,
    validation: Examples | None,
    rng: np.random.Generator,
) -> Trained:
    """Run Adam with a cosine schedule, and keep the weights with the lowest validation loss."""
    device, size, n_rows = torch.device(settings.device), settings.batch_size, len(training.rows)
    network = Network(inputs, settings.cell, settings.hidden_size, settings.n_layers)
    network.load(network.first_weights(rng)).to(device)
    n_drawn = min(n_rows, settings.max_batches * size)
    with _first_optimiser:
        optimiser = torch.optim.Adam(network.parameters(), settings.learning_rate, foreach=True)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(
        optimiser, settings.max_epochs * math.ceil(n_drawn / size)
    )

    def epoch(examples: Examples, chosen: np.ndarray, learns: bool) -> float:
        total = 0.0
        for *given, targets, weights in examples.batches(chosen, size, inputs, device):
            stop_if_abandoned()
            with torch.set_grad_enabled(learns):
                error = (network(*given) - targets).square().mean(dim=1) @ weights
                if learns:
                    optimiser.zero_grad()
                    (error / size).backward()
                    torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0, foreach=True)
                    optimiser.step()
                    schedule.step()
            total += error.item()
        if not math.isfinite(total):
            raise ValueError("Training diverged. Lower learning_rate, or remove extreme values.")
        return float(total / examples.weights[chosen].sum() * inputs.target[1] ** 2)

    losses: list[float] = []
    scores: list[float] = []
    with one_thread(), progress_bar(settings.max_epochs) as advance:
        for _ in range(settings.max_epochs):
            losses.append(epoch(training, rng.choice(n_rows, n_drawn, replace=False), True))
            if validation is not None:
                scores.append(epoch(validation, _validation_sample(len(validation.rows)), False))
            since_best = len(scores) - 1 - np.argmin(scores) if scores else 0
            if not since_best:
                best = network.weights()
            advance()
            if since_best >= settings.patience:
                break
    return Trained(best, losses, scores)


def _validation_sample(n_rows: int) -> np.ndarray:
    """Choose the same rows after every epoch, so that scores can be compared."""
    return np.sort(np.random.default_rng(0).choice(n_rows, min(n_rows, MOST_VALIDATED), False))
