"""The public data sets that benchmarks read, as (train, test) pairs where they have a split."""

import numpy as np
import xarray as xr

import xforecast as xf

#: File: response, horizon and further arguments.
GRIDS = {
    "kaplan_sst_pacific.nc": ("sst_anom", 12, {}),
    "cpc_sst_pacific.nc": ("sst_anom", 6, {}),
    "o3_Amon_GFDL-ESM4_noleap.nc": ("o3", 12, {}),
    "snw_day_CanESM5_noleap.nc": ("snw", 14, {}),
    "orange_juice.nc": ("logmove", 4, {"leading": ["price", "deal", "feat"]}),
    "aus_retail.nc": ("turnover", 12, {}),
}


def competition(pasts, futures):
    """Right-align series of unequal lengths on one integer clock."""
    longest = max(map(len, pasts))
    rows = [
        np.r_[np.full(longest - len(a), np.nan), a, b] for a, b in zip(pasts, futures, strict=True)
    ]
    coords = {"series": np.arange(len(rows)), "time": np.arange(len(rows[0]))}
    whole = xr.DataArray(rows, coords, ("series", "time"), name="y")
    return whole[:, :longest], whole[:, longest:]


def m4_hourly(folder):
    """Makridakis et al., the M4 competition, from the M4-methods repository."""
    train, test = (
        xf.read_csv(folder / f"m4_hourly_{part}.csv", series="V1", stack="time").value.T.values
        for part in ("train", "test")
    )
    return competition([row[~np.isnan(row)] for row in train], test)


def ett(folder, name):
    """Zhou et al., ETDataset: the first 14,400 hours, z-scored by the 8,640 that train."""
    values = xf.read_csv(folder / f"{name}.csv", time="date", stack="sensor").value
    values = values.rename(date="time").isel(time=slice(14_400))
    train = values.isel(time=slice(8_640))
    return (values - train.mean("time")) / train.std("time")
