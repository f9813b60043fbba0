"""The block recurrent regressor, as a scikit-learn estimator."""

from __future__ import annotations

import math
from collections.abc import Sequence
from numbers import Real
from types import ModuleType
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted, check_X_y, validate_data

from xforecast.checks import one_of, whole_number
from xforecast.features.columns import Column
from xforecast.learners.neural.arrangement import Arrangement, plain_columns
from xforecast.learners.training_rows import LazyTable

SCALING_VALUES = 2**21  # scales are learnt from a sample of rows with about this many values
Table = np.ndarray | LazyTable
TableLike = ArrayLike | LazyTable


class RNN(MultiOutputMixin, RegressorMixin, BaseEstimator):
    """A recurrent network that forecasts all steps at once: the ``"rnn"`` preset.

    It reads the lag window, oldest first, as a sequence of the response and the predictors. Each
    step also sees the leading predictors and calendar of its own target time. It takes the
    window's mean off the response and scales every input itself, and builds only a few batches
    of rows at a time. It needs PyTorch: ``pip install torch``.

    Parameters
    ----------
    cell : {"gru", "lstm", "rnn"}, default "gru"
        The recurrent cell.
    hidden_size : int, default 64
        The size of its state.
    n_layers : int, default 1
        How many cells are stacked.
    patch : int, optional
        How many times it reads at once. Default: the fewest that read the window in 12 turns.
    max_epochs : int, default 40
        How many epochs to train for. The learning rate falls to zero over them.
    max_batches : int, default 200
        An epoch is one pass over the rows, or this many batches if that is fewer.
    batch_size : int, default 64
        The rows in one update.
    learning_rate : float, default 0.003
        Adam's first rate.
    patience : int, default 8
        With ``validation=``, stop after this many epochs with no gain, and restore the best.
    random_state : int, default 0
        The seed. PyTorch's own generator is neither read nor changed.
    device : str, default "cpu"
        Where to train, such as ``"cuda"``. Forecasts are always made on the CPU.

    Attributes
    ----------
    loss_curve_, validation_curve_ : ndarray
        Each epoch's mean squared error, on its training batches and on the validation rows
        (a fixed sample of 16,384 if there are more).
    weights_ : dict of str to ndarray
        The network's weights.

    Examples
    --------
    >>> import xforecast as xf
    >>> nino = xf.datasets.el_nino()
    >>> network = xf.RNN("lstm", hidden_size=8, max_epochs=2)
    >>> model = nino.direct.fit("sst", horizon=6, learner=network, progress=False)
    >>> model.forecast(nino).sizes
    Frozen({'time': 6})
    """

    draws_batches = True

    def __init__(
        self,
        cell: str = "gru",
        *,
        hidden_size: int = 64,
        n_layers: int = 1,
        patch: int | None = None,
        max_epochs: int = 40,
        max_batches: int = 200,
        batch_size: int = 64,
        learning_rate: float = 0.003,
        patience: int = 8,
        random_state: int | None = 0,
        device: str = "cpu",
    ) -> None:
        self.cell = cell
        self.hidden_size = hidden_size
        self.n_layers = n_layers
        self.patch = patch
        self.max_epochs = max_epochs
        self.max_batches = max_batches
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.patience = patience
        self.random_state = random_state
        self.device = device

    def check(self) -> None:
        """Refuse settings that it cannot train with, or a missing PyTorch, before any work."""
        one_of(self.cell, "cell", ("gru", "lstm", "rnn"))
        sizes = ("hidden_size", "n_layers", "max_epochs", "max_batches", "batch_size", "patience")
        for name in sizes:
            whole_number(getattr(self, name), name)
        for name, least in (("patch", 1), ("random_state", 0)):
            if getattr(self, name) is not None:
                whole_number(getattr(self, name), name, least)
        rate = self.learning_rate
        if not (isinstance(rate, Real) and 0 < float(rate) < math.inf):
            raise ValueError(f"learning_rate must be a number above 0, not {rate!r}.")
        torch = _require_torch()
        try:
            torch.zeros(1, device=self.device).item()
        except (AssertionError, ImportError, RuntimeError, TypeError) as error:
            raise ValueError(
                f"PyTorch cannot use device={self.device!r} here. Use 'cpu', or install a build "
                "of PyTorch for that device."
            ) from error

    def fit(
        self,
        X: TableLike,
        y: TableLike,
        sample_weight: ArrayLike | None = None,
        *,
        columns: Sequence[Column] | None = None,
        X_val: TableLike | None = None,
        y_val: TableLike | None = None,
        sample_weight_val: ArrayLike | None = None,
    ) -> Self:
        """Train on one table. Without ``columns`` it is one variable's lags, latest first."""
        self.check()
        from xforecast.learners.neural.training import Examples, train

        training = Examples(*_tables(X, y, sample_weight))
        validation = None if X_val is None else Examples(*_tables(X_val, y_val, sample_weight_val))
        n_rows, self.n_features_in_ = training.rows.shape
        self.flat_ = not isinstance(y, LazyTable) and np.ndim(y) == 1
        columns = columns or plain_columns(self.n_features_in_, training.targets.shape[1])

        rng = np.random.default_rng(self.random_state)
        some = rng.choice(n_rows, min(n_rows, SCALING_VALUES // len(columns) + 1), replace=False)
        inputs = Arrangement.learn(training.rows[some], training.targets[some], columns, self.patch)
        trained = train(self, inputs, training, validation, rng)
        # Plain containers of arrays, so that saving needs neither pickle nor PyTorch.
        self.inputs_, self.weights_ = inputs._asdict(), trained.weights
        self.loss_curve_ = np.array(trained.losses)
        self.validation_curve_ = np.array(trained.validation_losses)
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Predict from a table with the columns it was fitted on."""
        check_is_fitted(self, "weights_")
        _require_torch()
        from xforecast.learners.neural.network import Network, predict

        table = validate_data(self, np.asarray(X), reset=False, dtype=np.float64)
        inputs = Arrangement(**self.inputs_)
        network = Network(inputs, self.cell, self.hidden_size, self.n_layers).load(self.weights_)
        predicted = predict(network, inputs, table)
        return predicted[:, 0] if self.flat_ else predicted


def _tables(
    X: TableLike, y: TableLike | None, weights: ArrayLike | None
) -> tuple[Table, Table, np.ndarray]:
    """Return predictors, (row, step) targets and weights that average 1."""
    if isinstance(X, LazyTable) and isinstance(y, LazyTable):
        rows, targets = X, y
    else:
        rows, checked = check_X_y(X, y, dtype=np.float64, multi_output=True, y_numeric=True)
        targets = checked.reshape(len(checked), -1)
    if weights is None:
        return rows, targets, np.broadcast_to(1.0, len(rows))
    weights = np.asarray(weights, float)
    if weights.shape != (len(rows),) or not (weights >= 0).all() or not weights.any():
        raise ValueError("Give one weight for each row: none negative, and not all zero.")
    return rows, targets, weights / weights.mean()


def _require_torch() -> ModuleType:
    try:
        import torch
    except ModuleNotFoundError as error:
        raise ImportError("xf.RNN needs PyTorch. Install it with: pip install torch") from error
    return torch
