"""Multi-step forecasting for labelled N-dimensional data.

Importing it adds ``.direct`` to every xarray Dataset and DataArray.
"""

from xforecast import datasets, plot
from xforecast.accessor import DirectAccessor
from xforecast.evaluation.partitions import ExpandingWindow, Holdout, SlidingWindow
from xforecast.evaluation.result import Evaluation
from xforecast.features.across import EOF, GroupMean, Neighbours
from xforecast.features.columns import Column
from xforecast.features.differences import Difference, FillForward, WindowCenter
from xforecast.features.holidays import Holidays
from xforecast.features.powers import BoxCox, Log
from xforecast.features.seasonal_lags import Seasonal
from xforecast.features.seasons import Calendar, Fourier
from xforecast.features.transforms import Standardize
from xforecast.features.trends import Anomaly, Detrend
from xforecast.features.windows import EWM, Expanding, Rolling
from xforecast.learners.boost import BoostedRidge
from xforecast.learners.chronos.pretrained import Pretrained
from xforecast.learners.estimator_engine import LearnerError
from xforecast.learners.lasso.ranked_lasso import RankedLasso
from xforecast.learners.linear.anchored_ridge import AnchoredRidge
from xforecast.learners.linear.ridge import StandardizedRidge
from xforecast.learners.mlp import RidgeMLP
from xforecast.learners.neural.rnn import RNN
from xforecast.learners.summary import Summary
from xforecast.model.classes import CompactDirectForecaster, DirectForecaster
from xforecast.model.load import load
from xforecast.model.prepared import Prepared
from xforecast.process_wide import catching_warnings
from xforecast.storage.errors import ModelFileError
from xforecast.tables.delimited import read_csv
from xforecast.tables.frames import from_frame
from xforecast.tables.long import to_frame
from xforecast.version import __version__ as __version__

__all__ = [
    "EOF",
    "EWM",
    "RNN",
    "AnchoredRidge",
    "Anomaly",
    "BoostedRidge",
    "BoxCox",
    "Calendar",
    "Column",
    "CompactDirectForecaster",
    "Detrend",
    "Difference",
    "DirectAccessor",
    "DirectForecaster",
    "Evaluation",
    "Expanding",
    "ExpandingWindow",
    "FillForward",
    "Fourier",
    "GroupMean",
    "Holdout",
    "Holidays",
    "LearnerError",
    "Log",
    "ModelFileError",
    "Neighbours",
    "Prepared",
    "Pretrained",
    "RankedLasso",
    "RidgeMLP",
    "Rolling",
    "Seasonal",
    "SlidingWindow",
    "Standardize",
    "StandardizedRidge",
    "Summary",
    "WindowCenter",
    "catching_warnings",
    "datasets",
    "from_frame",
    "load",
    "plot",
    "read_csv",
    "to_frame",
]
