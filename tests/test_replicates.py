import numpy as np
import pandas as pd
import pytest

from wavelib import Gaussian, Replicates, WaveletRegressor


def sample(rng, n, repeated):
    """A slope of 1, noise of sd 0.6, and a second instrument that reads 0.2 too high."""
    x = rng.normal(size=n)
    first, second = rng.normal(x, 0.6), rng.normal(x + 0.2, 0.6)
    X = pd.DataFrame({"w": first, "again": np.where(repeated(first), second, np.nan)})
    return X, rng.normal(x, 0.5)


def fit(X, y):
    return WaveletRegressor(linear=["w"], noise={"w": Replicates(columns=["again"])}).fit(X, y)


@pytest.mark.parametrize("repeated", [lambda w: w > 0.7, lambda w: abs(w) > 1.3])
def test_only_the_extreme_readings_need_be_repeated(repeated):
    model = fit(*sample(np.random.default_rng(0), 20_000, repeated))
    assert model.noise_["w"].sd == pytest.approx(0.6, rel=0.03)
    assert model.coef_[0] == pytest.approx(1, abs=0.025)


def test_an_interval_allows_for_few_pairs():
    rng = np.random.default_rng(1)
    samples = [sample(rng, 800, lambda w: np.arange(len(w)) < 20) for _ in range(100)]
    table = pd.concat([fit(*each).summary() for each in samples])
    assert ((table["lower"] < 1) & (table["upper"] > 1)).mean() >= 0.88


@pytest.mark.parametrize("column", ["w", "again"])
def test_a_typing_error_in_a_repeated_reading_is_named(column):
    X, y = sample(np.random.default_rng(2), 1000, np.isfinite)
    X.loc[17, column] = 99
    with pytest.raises(ValueError, match=r"'w' and 'again' differ .* 1 row.*index 17"):
        fit(X, y)


def test_a_failed_reading_with_an_honest_error_bar_does_not_move_a_slope():
    X, y = sample(np.random.default_rng(3), 800, np.isfinite)
    X = X[["w"]].assign(bar=0.6)
    model = WaveletRegressor(linear=["w"], noise={"w": Gaussian(sd="bar")})
    before = model.fit(X, y).coef_[0]
    X.loc[0] = 130, 100
    assert model.fit(X, y).coef_[0] == pytest.approx(before, abs=0.01)
