"""Reconciliation as the textbook writes it, with every matrix built."""

import numpy as np


def least_squares(summing, covariance, forecasts):
    weighted = summing.T @ np.linalg.inv(covariance)
    return np.linalg.solve(weighted @ summing, weighted @ forecasts)


def shrunk(errors):
    n_series, n_times = errors.shape
    scores = (errors - errors.mean(axis=1, keepdims=True)) / errors.std(axis=1, keepdims=True)
    products = (scores[:, None] * scores)[~np.eye(n_series, dtype=bool)]
    share = products.var(axis=1, ddof=1).sum() / n_times / (products.mean(axis=1) ** 2).sum()
    share, covariance = min(share, 1), np.cov(errors)
    return share * np.diag(np.diag(covariance)) + (1 - share) * covariance
