import numpy as np
import pandas as pd
import pytest
from scipy import stats

from wavelib import Gamma, Gaussian, Laplace, Replicates
from wavelib.readings import Instrument, error_cdf


@pytest.mark.parametrize("law", [Laplace, Gaussian])
@pytest.mark.parametrize("count", [2, 4])
def test_the_law_of_a_mean_of_replicates(law, count):
    frame = pd.DataFrame(law(sd=2).sample((20_000, count), rng=0))
    instrument = Instrument(frame, 0, Replicates(columns=range(1, count), law=law))
    errors, kind = instrument.read(frame)
    assert set(kind) == {count}
    errors = np.sort(errors - errors.mean())
    found = instrument.cdf(errors[:, None], kind)[:, 0]
    np.testing.assert_allclose(found, np.linspace(0, 1, 20_000), atol=0.01)


@pytest.mark.parametrize(
    ("power", "skew", "count", "law"),
    [
        (2, 0, 1, stats.norm()),
        (2, 0, 4, stats.norm(scale=0.5)),
        (1, 0, 1, stats.laplace(scale=0.5**0.5)),
        (50, 0, 1, stats.uniform(-(3**0.5), 12**0.5)),
        (1, 4, 1, stats.expon(loc=-1)),
        (1, 4, 3, stats.gamma(3, loc=-1, scale=1 / 3)),
    ],
)
def test_the_family_of_errors_holds_the_usual_laws(power, skew, count, law):
    points, cdf = error_cdf(power, skew, count)
    np.testing.assert_allclose(cdf, law.cdf(points), atol=0.01)


def test_gamma_error_bars_remove_each_rows_own_mean():
    frame = pd.DataFrame({"w": [10.0, 10, 10], "bar": [0.0, 1, 3]})
    values, _ = Instrument(frame, "w", Gamma(shape=2, scale="bar")).read(frame)
    np.testing.assert_allclose(values, [10, 8, 4])
