"""The network itself, built from plain arrays whenever it is needed."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import numpy as np
import torch
from torch import nn

from xforecast.learners.neural.arrangement import Arrangement
from xforecast.threads import serial

CELLS = {"rnn": nn.RNN, "lstm": nn.LSTM, "gru": nn.GRU}
STEP_WIDTH = 32  # of the layer that joins the state to one target time's predictors
BLOCK_ROWS = 2048


class Network(nn.Module):
    """Encodes the sequence as a hidden state, and predicts every step from it at once.

    It starts with no weights, because PyTorch would draw them from its global generator.
    """

    def __init__(self, inputs: Arrangement, cell: str, hidden_size: int, n_layers: int) -> None:
        super().__init__()
        (n_steps, n_ahead), n_context = inputs.ahead.shape, len(inputs.context) + 1
        n_read, n_state = inputs.sequence.shape[1] + n_context, hidden_size + n_context
        self.reader = CELLS[cell](n_read, hidden_size, n_layers, batch_first=True, device="meta")
        self.head = nn.Linear(n_state, n_steps, device="meta")
        self.looks_ahead = n_ahead > 0
        if self.looks_ahead:
            self.of_state = nn.Linear(n_state, STEP_WIDTH, device="meta")
            self.of_ahead = nn.Linear(n_ahead + 1, STEP_WIDTH, device="meta")
            self.effect = nn.Linear(STEP_WIDTH + n_ahead, 1, device="meta")

    def forward(
        self, sequence: torch.Tensor, ahead: torch.Tensor, context: torch.Tensor
    ) -> torch.Tensor:
        """Return (row, step) outputs."""
        repeated = context[:, None].expand(-1, sequence.shape[1], -1)
        read, _ = self.reader(torch.cat([sequence, repeated], -1))
        state = torch.cat([read[:, -1], context], -1)
        outputs = self.head(state)
        if not self.looks_ahead:
            return outputs
        # Steps share this layer, so each predictor's effect is learnt once for all of them.
        distance = torch.linspace(-1, 1, ahead.shape[1]).to(ahead).expand(len(ahead), -1)
        joined = self.of_ahead(torch.cat([ahead, distance[..., None]], -1))
        joined = torch.relu(joined + self.of_state(state)[:, None])
        return outputs + self.effect(torch.cat([joined, ahead], -1))[..., 0]

    def first_weights(self, rng: np.random.Generator) -> dict[str, np.ndarray]:
        """Draw initial weights uniformly within 1 / sqrt(fan-in). Biases start at zero."""
        return {
            name: (
                rng.uniform(-1, 1, weight.shape) * (weight.ndim > 1) / weight.shape[-1] ** 0.5
            ).astype(np.float32)
            for name, weight in self.state_dict().items()
        }

    def load(self, weights: Mapping[str, np.ndarray]) -> Network:
        """Take a copy of these weights."""
        self.load_state_dict({k: torch.tensor(v) for k, v in weights.items()}, assign=True)
        return self

    def weights(self) -> dict[str, np.ndarray]:
        """Return a copy of the weights."""
        return {name: weight.cpu().numpy().copy() for name, weight in self.state_dict().items()}


def predict(network: Network, inputs: Arrangement, rows: np.ndarray) -> np.ndarray:
    """Predict in float64, so that a row's forecast does not depend on the rows beside it."""
    network, outputs = network.double(), []
    with one_thread(), torch.no_grad():
        for start in range(0, len(rows), BLOCK_ROWS):
            arranged = inputs.arrange(rows[start : start + BLOCK_ROWS])
            outputs.append(network(*map(torch.from_numpy, arranged)).numpy())
    return inputs.restore_targets(rows, np.concatenate(outputs))


@contextmanager
def one_thread() -> Iterator[None]:
    """Run on one core: layers this small gain little from more, and results then repeat."""
    # PyTorch sets a thread's OpenMP limit on first use. Trigger that before setting ours.
    torch.get_num_threads()
    with serial():
        yield
