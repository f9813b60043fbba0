"""Features that read other series: a field's modes, a cell's neighbours and a group's mean."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import product

from xforecast.checks import lags_in, names_in, whole_number

MOST_NEIGHBOURS = 400


@dataclass(frozen=True, init=False)
class EOF:
    """The leading modes of a field: its empirical orthogonal functions, or principal components.

    Every series then sees the state of the whole field in a few columns. The modes are learnt
    from the training data after its transforms, so use `Anomaly` to keep the seasonal cycle out
    of them. Cells count by the cosine of their latitude, if they have one. ``model.modes`` holds
    the patterns, and each column is a pattern's strength, with variance 1 in training.

    Parameters
    ----------
    n : int
        How many modes.
    lags : int or list of int, default 1
        As for ``response_lags``.
    variable : str, optional
        The field. Default: the response. Another variable may lie on another grid, and of the
        model's transforms it gets only `Anomaly` and `Detrend`.
    dims : str or list of str, optional
        The dimensions that a pattern spans. Default: all but time and an ensemble's members.
        Along any other, each label is a field of its own with the same patterns.

    Examples
    --------
    >>> import xforecast as xf
    >>> air = xf.datasets.air_temperature()
    >>> model = air.direct.fit("tas", response_lags=1, features=[xf.EOF(2)])
    >>> model.prepared_predictor_names
    ('tas_Lag1', 'tas_EOF1_Lag1', 'tas_EOF2_Lag1')
    """

    n: int
    lags: tuple[int, ...]
    variable: str | None
    dims: tuple[str, ...] | None

    def __init__(
        self,
        n: int,
        lags: int | Iterable[int] = 1,
        variable: str | None = None,
        dims: str | Iterable[str] | None = None,
    ) -> None:
        names_in(variable and [variable], "EOF's variable")
        self.__dict__.update(
            n=whole_number(n, "EOF's n"),
            lags=lags_in(lags, "EOF's lags"),
            variable=variable,
            dims=None if dims is None else names_in(dims, "EOF's dims"),
        )

    def __str__(self) -> str:
        return f"EOF({self.n})" + f" of {self.variable}" * bool(self.variable)

    @property
    def labels(self) -> list[str]:
        """What follows the variable's name in each column's."""
        return [f"EOF{number + 1}" for number in range(self.n)]


@dataclass(frozen=True, init=False)
class Neighbours:
    """The cells around each cell of a grid, diagonals included, for weather that moves.

    They are read after the model's transforms, and help most as anomalies. Cells are adjacent if
    their labels are, and a whole circle of longitude wraps. At an edge the nearest cell stands in
    for one beyond it, and a cell stands in for its own missing neighbour, such as land.

    Parameters
    ----------
    radius : int, default 1
        How many cells to reach along each dimension. On a map, 1 gives 8 and 2 gives 24.
    lags : int or list of int, default 1
        As for ``response_lags``.
    dims : str or list of str, optional
        Default: those of latitude and longitude, or else all that are numbered.

    Examples
    --------
    >>> import xforecast as xf
    >>> air = xf.datasets.air_temperature()
    >>> model = air.direct.fit("tas", response_lags=1, features=[xf.Neighbours(dims="lon")])
    >>> model.prepared_predictor_names
    ('tas_Lag1', 'tas_lon-1_Lag1', 'tas_lon+1_Lag1')
    """

    radius: int
    lags: tuple[int, ...]
    dims: tuple[str, ...] | None

    def __init__(
        self,
        radius: int = 1,
        lags: int | Iterable[int] = 1,
        dims: str | Iterable[str] | None = None,
    ) -> None:
        self.__dict__.update(
            radius=whole_number(radius, "Neighbours' radius"),
            lags=lags_in(lags, "Neighbours' lags"),
            dims=None if dims is None else names_in(dims, "Neighbours' dims"),
        )
        if (count := (2 * self.radius + 1) ** len(self.dims or "x") - 1) > MOST_NEIGHBOURS:
            raise ValueError(
                f"A cell can read at most {MOST_NEIGHBOURS} neighbours, not {count:,}. Use a "
                "smaller radius or fewer dims, or xf.EOF for what happens far away."
            )

    def __str__(self) -> str:
        return f"Neighbours({self.radius})"

    @property
    def offsets(self) -> list[tuple[int, ...]]:
        """How many cells away each neighbour is along each of ``dims``."""
        reach = range(-self.radius, self.radius + 1)
        return [offset for offset in product(reach, repeat=len(self.dims or ())) if any(offset)]

    @property
    def labels(self) -> list[str]:
        """What follows the variable's name in each column's."""
        return [
            "_".join(f"{dim}{n:+}" for dim, n in zip(self.dims or (), offset, strict=True) if n)
            for offset in self.offsets
        ]


@dataclass(frozen=True, init=False)
class GroupMean:
    """The mean of the series that share a label, in which a common movement stands out.

    It is taken after the model's transforms, over the values present, the series' own included.
    With `Standardize` or `Log`, a large series counts no more than a small one.

    Parameters
    ----------
    by : str or list of str
        Dimensions or coordinates, as for ``groupby``. An empty list puts all series in one group.
    lags : int or list of int, default 1
        As for ``response_lags``.

    Examples
    --------
    >>> import xforecast as xf
    >>> jobs = xf.datasets.us_employment()
    >>> model = jobs.direct.fit("jobs", response_lags=1, features=[xf.GroupMean("group")])
    >>> model.prepared_predictor_names
    ('jobs_Lag1', 'jobs_MeanBy_group_Lag1')
    """

    by: tuple[str, ...]
    lags: tuple[int, ...]

    def __init__(self, by: str | Iterable[str], lags: int | Iterable[int] = 1) -> None:
        self.__dict__.update(
            by=names_in(by, "GroupMean's by"), lags=lags_in(lags, "GroupMean's lags")
        )

    def __str__(self) -> str:
        return f"GroupMean({list(self.by)})"

    @property
    def labels(self) -> list[str]:
        """What follows the variable's name in each column's."""
        return ["_".join(["MeanBy", *self.by]) if self.by else "MeanOfAll"]


AcrossSeries = EOF | Neighbours | GroupMean
