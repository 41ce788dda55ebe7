"""CPU time and memory of every public call, from 100 to a million rows and 1 to 20 columns."""

import subprocess
import sys
from collections.abc import Callable, Iterator
from copy import deepcopy
from itertools import product
from operator import methodcaller

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from benchmarks.cost import megabytes, seconds
from wavelib import (
    DeconvolutionRegressor,
    Laplace,
    MarginalIntegrationRegressor,
    ScalingFunction,
    WaveletRegressor,
)

ROWS = [100, 10_000, 100_000, 1_000_000]
NOISE = Laplace(sd=0.4)
MODELS = {  # how to make each, whether it takes a linear and a noisy column, and its widths
    "WaveletRegressor": (WaveletRegressor, True, False, [1, 4, 20]),
    "WaveletRegressor, noisy": (WaveletRegressor, True, True, [1, 4]),
    "DeconvolutionRegressor": (DeconvolutionRegressor, False, True, [1, 2]),
    "MarginalIntegrationRegressor": (MarginalIntegrationRegressor, True, False, [1, 3]),
}


def sample(rows: int, columns: int, linear: bool, noisy: bool) -> tuple[pd.DataFrame, np.ndarray]:
    """Skewed covariates with a wave and a jump in each, and a positive response."""
    rng = np.random.default_rng([rows, columns])
    X = rng.gamma(4, size=(rows, columns))
    y = 50 + np.sum(np.sin(X) + 0.5 * (X > 3), axis=1) + rng.normal(size=rows)
    if linear:
        X = np.column_stack([X, 0.2 * X[:, 0] + rng.normal(size=rows)])
        y += X[:, -1]
    X[:, 0] += noisy * NOISE.sample(rows, rng=rng)
    return pd.DataFrame(X).add_prefix("x"), y


def draw(model) -> None:
    model.plot()
    plt.gcf().canvas.draw()
    plt.close()


def calls(model, X: pd.DataFrame, y: np.ndarray) -> Iterator[tuple[str, object, Callable]]:
    """Each call's name, its model and the call. It is at every row, unless its name differs."""
    array, few = X.to_numpy(), X[:512]
    if len(X) <= 100_000:
        yield "fit, array", model, lambda m: m.fit(array, y)
    yield "fit", model, lambda m: m.fit(X, y)
    yield "predict, 512 rows", model, lambda m: m.predict(few)
    surface = isinstance(model, DeconvolutionRegressor)
    if not surface or X.shape[1] == 1:  # in more columns a point costs milliseconds
        yield "predict", model, lambda m: m.predict(X)
    if surface:
        yield "inspect, 512 rows", model, lambda m: m.inspect(few)
        return
    yield "summary", model, lambda m: m.summary()
    yield "plot", model, draw
    if isinstance(model, WaveletRegressor):
        yield "score", model, lambda m: m.score(X, y)
        for name, together in [("band", False), ("simultaneous band", True)]:
            band = methodcaller("confidence_band", few, simultaneous=together)
            yield f"{name}, 512 rows", model, band
    else:
        plain = MarginalIntegrationRegressor().fit(X.iloc[:, :-1], y)
        quartiles = np.quantile(y, [0.25, 0.5, 0.75])
        yield "cdf, 512 rows", plain, lambda m: m.predict_cdf(few, quartiles)
        yield "then quantiles, 512 rows", plain, lambda m: m.predict_quantiles(few, [0.25, 0.75])
        yield "relative, 512 rows", plain, lambda m: m.predict_relative(few)


def cost(call: Callable, subject: object, rows: int) -> dict[str, float]:
    """Memory is measured on a copy, so that what a first call stores is paid for both times."""
    memory = megabytes(call, deepcopy(subject)) if rows >= 100_000 else np.nan
    return {"seconds": seconds(call, subject), "megabytes": memory}


def everything() -> Iterator[dict]:
    script = "import time, wavelib; print(time.process_time())"
    spent = float(subprocess.check_output([sys.executable, "-c", script]))
    yield {"object": "wavelib", "call": "import", "seconds": spent}
    phi = ScalingFunction("coif5")
    for rows, (name, method) in product(ROWS, {"values": phi, "fourier": phi.fourier}.items()):
        found = cost(method, np.linspace(0, 29, rows), rows)
        yield {"object": "ScalingFunction", "call": name, "rows": rows, "columns": 1, **found}
    for name, (make, linear, noisy, widths) in MODELS.items():
        for columns, rows in product(widths, ROWS):
            options = {"linear": [-1]} if linear else {}
            model = make(**options, **({"noise": {0: NOISE}} if noisy else {}))
            for call, subject, run in calls(model, *sample(rows, columns, linear, noisy)):
                found = cost(run, subject, rows)
                yield {"object": name, "call": call, "rows": rows, "columns": columns, **found}


def measure() -> pd.DataFrame:
    plt.switch_backend("agg")
    rows = []
    for row in everything():
        rows.append(row)
        print(*row.values(), flush=True)
    return pd.DataFrame(rows)
