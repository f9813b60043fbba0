"""The tables of a made-up grocer, as its tills and its planners would write them."""

import numpy as np
import pandas as pd
import xarray as xr

from xforecast.process_wide import restoring_warning_filters

#: Each department's items, with their list prices and what a usual store sells in a day.
RANGE: dict[str, dict[str, tuple[float, float]]] = {
    "bakery": {"bagels": (3.5, 9), "baguette": (2.5, 14), "muffins": (4, 6), "rye": (4.5, 7)},
    "drinks": {"cider": (5, 4), "cola": (2, 20), "juice": (3, 12), "lemonade": (2.5, 10)},
    "pantry": {"capers": (3, 0.4), "honey": (7, 0.8), "olives": (4, 1.2), "tahini": (6, 0.5)},
}
STORES = {"airport": 0.6, "centre": 1.4, "harbour": 0.9, "suburb": 1.1}
LAUNCHES = {"lemonade": "2024-05-06", "rye": "2024-10-06"}
FIRST, TODAY, LAST = "2022-10-03", "2024-10-06", "2024-10-20"
WEEK = (0.85, 0.8, 0.85, 0.95, 1.15, 1.35, 1.05)


@restoring_warning_filters
def store_sales() -> pd.DataFrame:
    """Generated daily sales of 12 items in 4 stores, for the two years to 6 October 2024.

    Returns
    -------
    pandas.DataFrame
        ``date``, ``store``, ``item``, ``department``, ``price`` and ``sales``. As in a till's
        records, a day with no sales has no row. Lemonade was launched in May 2024, and rye on the
        last day.

    Examples
    --------
    >>> from xforecast import datasets
    >>> int(datasets.store_sales().sales.min())
    1
    """
    table = _table()
    return table[(table.date <= TODAY) & (table.sales > 0)].reset_index(drop=True)


@restoring_warning_filters
def store_plan() -> pd.DataFrame:
    """The planned prices of `store_sales`, from its last day until two weeks after it.

    Returns
    -------
    pandas.DataFrame
        ``date``, ``store``, ``item``, ``department`` and ``price``.

    Examples
    --------
    >>> from xforecast import datasets
    >>> datasets.store_plan()["item"].nunique()
    12
    """
    table = _table()
    return table[table.date >= TODAY].drop(columns="sales").reset_index(drop=True)


def _table() -> pd.DataFrame:
    from holidays import country_holidays  # slow to import

    rng, days = np.random.RandomState(0), pd.date_range(FIRST, LAST)  # its draws never change
    items = {name: (group, *facts) for group, own in RANGE.items() for name, facts in own.items()}
    departments, list_price, usual = map(np.array, zip(*items.values(), strict=True))
    shape = len(days), len(STORES), len(items)
    cut = rng.choice([1, 0.85, 0.7], (len(days) // 7, *shape[1:]), p=[0.8, 0.12, 0.08]).repeat(7, 0)
    summer = -np.cos(2 * np.pi * (days.day_of_year.to_numpy() - 15) / 365.25)
    holidays = pd.to_datetime(list(country_holidays("US", years=set(days.year))))
    daily = np.take(WEEK, days.day_of_week) * np.where(days.isin(holidays), 1.4, 1)
    drift = rng.normal(0, 0.008, (len(days), len(items))).cumsum(axis=0)
    demand = (
        usual * daily[:, None] * np.exp(drift + 0.3 * np.outer(summer, departments == "drinks"))
    )
    demand = demand[:, None] * np.array([*STORES.values()])[:, None] * cut**-2
    dims = "date", "store", "item"
    data = xr.Dataset(
        {"price": (dims, (list_price * cut).round(2)), "sales": (dims, rng.poisson(demand))},
        {"date": days, "store": list(STORES), "item": list(items)},
    )
    table = data.to_dataframe().reset_index()
    table.insert(3, "department", table["item"].map(dict(zip(items, departments, strict=True))))
    return table[~(table.date < pd.to_datetime(table["item"].map(LAUNCHES)))]
