"""The ``"mlp"`` preset: a linear fit, then a small network on what it leaves."""

from __future__ import annotations

from collections.abc import Sequence
from copy import deepcopy
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from xforecast.checks import whole_number
from xforecast.learners.linear.anchored_ridge import AnchoredRidge
from xforecast.learners.sample import Sample
from xforecast.learners.scaled import centre_and_scale, residual_scale
from xforecast.threads import stop_if_abandoned

#: A round of training takes about this many rows at least and at most, however long the table.
ROUND_ROWS = (500, 20_000)

Layers = list[tuple[np.ndarray, np.ndarray]]


class RidgeMLP(MultiOutputMixin, RegressorMixin, BaseEstimator):
    """A ridge regression, then a multilayer perceptron on its residuals: the ``"mlp"`` preset.

    Training stops when the validation error no longer falls, and the best state is kept. With
    no validation rows, the last fifth of the table is held out from the network, so rows must
    be in time order. If no state beats the linear fit, that fit is the model.

    Parameters
    ----------
    hidden_layer_sizes : sequence of int, default (64,)
        The rectified linear units in each layer.
    alpha : float, default 0.01
        The penalty on the network's weights, as in scikit-learn's ``MLPRegressor``.
    learning_rate : float, default 0.003
        Adam's step size.
    max_rounds : int, default 200
        A round is a pass over the table; a short table is repeated and a long one sampled.
    patience : int, default 10
        How many rounds with no improvement end the training.
    random_state : int, default 0
        The seed of the first weights and of the batches.

    Attributes
    ----------
    linear_ : AnchoredRidge
        The linear fit, in raw units.
    layers_ : list of (ndarray, ndarray)
        The weights and biases of the best state, for standardised columns and residuals.
    validation_errors_ : ndarray
        The mean squared error of the linear fit alone, then after each round.

    Examples
    --------
    >>> import numpy as np
    >>> import xforecast as xf
    >>> x = np.random.default_rng(0).uniform(-1, 1, (500, 1))
    >>> xf.RidgeMLP().fit(x, abs(x[:, 0])).predict([[-0.5], [0.8]]).round(1)
    array([0.5, 0.8])
    """

    def __init__(
        self,
        hidden_layer_sizes: Sequence[int] = (64,),
        alpha: float = 0.01,
        learning_rate: float = 0.003,
        max_rounds: int = 200,
        patience: int = 10,
        random_state: int | None = 0,
    ) -> None:
        self.hidden_layer_sizes = hidden_layer_sizes
        self.alpha = alpha
        self.learning_rate = learning_rate
        self.max_rounds = max_rounds
        self.patience = patience
        self.random_state = random_state

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        X_val: ArrayLike | None = None,
        y_val: ArrayLike | None = None,
        sample_weight_val: ArrayLike | None = None,
    ) -> Self:
        """Fit one table, and stop early on the validation rows."""
        whole_number(self.max_rounds, "max_rounds")
        whole_number(self.patience, "patience")
        rows = Sample.of(self, X, y, sample_weight)
        self.centre_, self.scale_ = centre_and_scale(rows.X)
        self.linear_ = AnchoredRidge().fit(*rows)
        self.spread_ = residual_scale(rows, self.linear_.predict(rows.X))
        self.layers_: Layers = []
        self.validation_errors_ = np.empty(0)
        if not self.spread_:
            return self
        if X_val is None:
            split = len(rows.y) * 4 // 5
            rows, later = rows.at(slice(split)), rows.at(slice(split, None))
        else:
            later = Sample.of(self, X_val, y_val, sample_weight_val, reset=False)
        self._train(self._residuals(rows), self._residuals(later))
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Predict from a table with the columns it was fitted on."""
        check_is_fitted(self)
        table = validate_data(self, X, reset=False, dtype=np.float64)
        line = self.linear_.predict(table)
        if not self.layers_:
            return line
        rest = _forward(self.layers_, (table - self.centre_) / self.scale_)
        return line + self.spread_ * rest.reshape(line.shape)

    def _residuals(self, rows: Sample) -> Sample:
        residuals = (rows.y - self.linear_.predict(rows.X)) / self.spread_
        if residuals.size == len(residuals):
            residuals = residuals.ravel()
        return Sample((rows.X - self.centre_) / self.scale_, residuals, rows.weights)

    def _train(self, rows: Sample, later: Sample) -> None:
        from sklearn.neural_network import MLPRegressor

        random, n_rows = check_random_state(self.random_state), len(rows.y)
        size = int(np.clip(n_rows, *ROUND_ROWS))
        network = MLPRegressor(
            hidden_layer_sizes=self.hidden_layer_sizes,
            alpha=self.alpha,
            batch_size=int(np.clip(size // 20, 64, 256)),
            learning_rate_init=self.learning_rate,
            shuffle=False,
            random_state=random,
        )
        errors = [later.error(0.0)]
        while len(errors) <= self.max_rounds and len(errors) - np.argmin(errors) <= self.patience:
            stop_if_abandoned()
            network.partial_fit(*rows.at(random.permutation(max(size, n_rows))[:size] % n_rows))
            layers = list(zip(network.coefs_, network.intercepts_, strict=True))
            error = later.error(_forward(layers, later.X).reshape(later.y.shape))
            if error < min(errors):
                self.layers_ = deepcopy(layers)
            errors.append(error)
        self.validation_errors_ = np.array(errors) * self.spread_**2


def _forward(layers: Layers, values: np.ndarray) -> np.ndarray:
    for weights, biases in layers[:-1]:
        values = np.maximum(values @ weights + biases, 0)
    return values @ layers[-1][0] + layers[-1][1]
