"""Ways to cut time into training and test windows, anchored at the last time."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass
from numbers import Real
from typing import TYPE_CHECKING, ClassVar, TypeAlias

import numpy as np

from xforecast.checks import is_whole, whole_number

if TYPE_CHECKING:
    from sklearn.model_selection import BaseCrossValidator

Windows = list[tuple[range, range]]


@dataclass(frozen=True)
class ExpandingWindow:
    """Test windows that end at the last time, each trained on everything before it.

    Sizes count steps of the clock. A float between 0 and 1 is a share of all of them.

    Parameters
    ----------
    n_windows : int, default 5
    train_size : int or float, optional
        The first window's training size, from which the test size follows if it is not given.
    test_size : int or float, optional
        Default: an equal part for each window and for the first training, and at least the
        horizon.
    step : int or float, optional
        How far each window is from the last. Default: the test size, so that none overlap.
    gap : int, default 0
        Times left out between training and testing.

    Examples
    --------
    >>> import xforecast as xf
    >>> xf.ExpandingWindow(2, test_size=3, gap=1).windows(12)
    [(range(0, 5), range(6, 9)), (range(0, 8), range(9, 12))]
    """

    n_windows: int = 5
    _: KW_ONLY
    train_size: float | None = None
    test_size: float | None = None
    step: float | None = None
    gap: int = 0
    slides: ClassVar[bool] = False

    def __post_init__(self) -> None:
        whole_number(self.n_windows, "n_windows")
        whole_number(self.gap, "gap", 0)
        for name in ("train_size", "test_size", "step"):
            _count(getattr(self, name), name, 1)

    def windows(self, n_times: int, last_step: int = 1) -> Windows:
        """Return the (train, test) positions of each window among ``n_times``."""
        train, test, step = (
            _count(getattr(self, n), n, n_times) for n in ("train_size", "test_size", "step")
        )
        later, free = self.n_windows - 1, n_times - self.gap
        if not test and train:
            test = free - train - later * step if step else (free - train) // self.n_windows
        elif not test:
            test = max(free // (self.n_windows + 1), last_step - self.gap)
        step = step or test
        first_train = free - test - later * step
        if min(test, first_train) < 1 or first_train < train:
            raise ValueError(
                f"{self} does not fit in {n_times:,} times. Use fewer windows, or a smaller "
                "train_size, test_size or gap."
            )
        train = train or first_train
        ends = range(first_train, first_train + later * step + 1, step)
        return [
            (
                range((end if self.slides else first_train) - train, end),
                range(end + self.gap, end + self.gap + test),
            )
            for end in ends
        ]


@dataclass(frozen=True)
class SlidingWindow(ExpandingWindow):
    """As `ExpandingWindow`, but every window trains on ``train_size`` times.

    Examples
    --------
    >>> import xforecast as xf
    >>> xf.SlidingWindow(2, train_size=4, test_size=3).windows(12)
    [(range(2, 6), range(6, 9)), (range(5, 9), range(9, 12))]
    """

    slides: ClassVar[bool] = True


@dataclass(frozen=True)
class Holdout:
    """One test window at the end.

    Parameters
    ----------
    test_size : float or int, default 0.2
        A share of the times, or a number of them.
    train_size : float or int, optional
        Default: all earlier times.
    gap : int, default 0
        Times left out between training and testing.

    Examples
    --------
    >>> import xforecast as xf
    >>> xf.Holdout(0.2).windows(465)
    [(range(0, 372), range(372, 465))]
    """

    test_size: float = 0.2
    _: KW_ONLY
    train_size: float | None = None
    gap: int = 0

    def __post_init__(self) -> None:
        self._as_windows()

    def windows(self, n_times: int, last_step: int = 1) -> Windows:
        """Return the (train, test) positions among ``n_times``, as a list of one."""
        try:
            return self._as_windows().windows(n_times, last_step)
        except ValueError:
            raise ValueError(
                f"{self} does not fit in {n_times:,} times. Use smaller sizes or a smaller gap."
            ) from None

    def _as_windows(self) -> ExpandingWindow:
        return ExpandingWindow(
            1, train_size=self.train_size, test_size=self.test_size, gap=self.gap
        )


Partition: TypeAlias = "ExpandingWindow | Holdout | BaseCrossValidator"


def split(partition: Partition | None, n_times: int, last_step: int) -> Windows:
    """Return any partition's windows, checked to run forward in time and to reach every step."""
    partition = ExpandingWindow() if partition is None else partition
    if isinstance(partition, ExpandingWindow | Holdout):
        windows = partition.windows(n_times, last_step)
    elif hasattr(partition, "get_n_splits"):
        windows = [_as_ranges(partition, *pair) for pair in partition.split(np.arange(n_times))]
    else:
        raise TypeError(
            "partition must be xf.Holdout(0.2), xf.ExpandingWindow(5), xf.SlidingWindow(5) or "
            f"a scikit-learn time splitter, not {partition!r}."
        )
    for train, test in windows:
        if test.stop - train.stop < last_step:
            raise ValueError(
                f"A test window ends {test.stop - train.stop} steps after its training, so step "
                f"{last_step} could never be scored. Use a test_size of at least {last_step}."
            )
    return windows


def _as_ranges(
    splitter: BaseCrossValidator, train: np.ndarray, test: np.ndarray
) -> tuple[range, range]:
    unbroken = all(len(part) and (np.diff(part) == 1).all() for part in (train, test))
    if not unbroken or train[-1] >= test[0]:
        raise ValueError(
            f"{type(splitter).__name__} would train on times after or between its test times, "
            "which leaks the future. Use TimeSeriesSplit or xf.ExpandingWindow."
        )
    return range(train[0], train[-1] + 1), range(test[0], test[-1] + 1)


def _count(size: object, name: str, n_times: int) -> int:
    if size is None:
        return 0
    if is_whole(size):
        return whole_number(size, name)
    if not isinstance(size, Real) or not 0 < float(size) < 1:
        raise ValueError(f"{name} is a number of steps or a share between 0 and 1, not {size!r}.")
    return max(int(float(size) * n_times + 1e-9), 1)
