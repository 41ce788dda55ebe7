import pickle
import tracemalloc
from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import check_estimator

from wavelib import DeconvolutionRegressor, Gamma, Gaussian, Laplace, TheoremPenalty
from wavelib.deconvolution import deconvolving_kernel
from wavelib.kernel_means import KernelMeans

NOISE = Laplace(scale=0.075)
GRID = np.linspace(0.1, 0.9, 17)[:, None]
PROPERTY = settings(derandomize=True, deadline=None, max_examples=12, database=None)


def sine(x):
    return np.sin(2 * np.pi * np.asarray(x)[:, 0])


def sample(n=500, d=1, noise=NOISE, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.random((n, d))
    return X + noise.sample(X.shape, rng=rng), sine(X) + rng.normal(0, 0.25, n)


def rmse(model, points=GRID):
    return np.sqrt(np.mean((model.predict(points) - sine(points)) ** 2))


def frame(n=200):
    W, y = sample(n, d=2)
    return pd.DataFrame(W, columns=["dose", "age"]), y


@pytest.mark.parametrize("laws", [[NOISE], [Gamma(shape=2, scale=0.05), None]])
def test_published_is_the_papers_rule(laws):
    n, d = 600, len(laws)
    (W, y), x = sample(n, d), np.full(d, 0.7)
    J = [j for j in product(range(9), repeat=d) if 2 ** sum(j) <= n // np.log(n) ** 2]
    p, gamma, u, everywhere = {}, {}, 0.5 * np.log(n) / n, np.linspace(-1, 2, 1500)
    for j in J:
        U = y * deconvolving_kernel(x, W, j, "coif5", laws)
        variance = np.sum(np.tril(U[:, None] - U) ** 2) / (n * (n - 1))
        axes = zip(j, laws, strict=True)
        peak = np.prod(
            [abs(deconvolving_kernel(0.7, everywhere, k, "coif5", g)).max() for k, g in axes]
        )
        p[j], gamma[j] = U.mean(), np.sqrt(2 * variance * u) + 2 * abs(y).max() * peak / 3 * u
    criterion = []
    for j in J:
        pairs = [(k, tuple(map(min, j, k))) for k in J]
        bias = max(max(abs(p[low] - p[k]) - gamma[k] - gamma[low], 0) for k, low in pairs)
        criterion.append(bias + max(gamma[j] + gamma[low] for _, low in pairs))

    model = DeconvolutionRegressor.published(dict(enumerate(laws))).fit(W, y)
    seen, best = model.inspect([x]), J[np.argmin(criterion)]
    assert_array_equal(model.levels_, J)
    assert_allclose(
        seen.table()[["estimate", "penalty", "criterion"]].T,
        [[*p.values()], [*gamma.values()], criterion],
        atol=2e-3,
    )
    assert tuple(seen.level[0]) == best
    assert model.predict([x]) == pytest.approx(p[best] / seen.density, abs=1e-3)


def test_published_density_undoes_the_noise_and_is_floored():
    rng, n = np.random.default_rng(0), 100_000
    X = rng.beta(3, 3, (n, 1))
    model = DeconvolutionRegressor.published(NOISE).fit(X + NOISE.sample((n, 1), rng=rng), X[:, 0])
    assert_allclose(model.inspect(GRID).density, 30 * (GRID * (1 - GRID))[:, 0] ** 2, atol=0.08)
    far = model.inspect([[3.0]])
    assert far.prediction == pytest.approx(far.estimates[0, far.chosen] * np.sqrt(n))


def test_theorem_penalty_and_fixed_levels():
    W, y = sample()
    rule = TheoremPenalty(m_bound=1, sigma=0.25, gamma_tilde=9)
    seen = DeconvolutionRegressor.published(NOISE, rule=rule, gamma=4).fit(W, y).inspect(GRID)
    assert_allclose(seen.penalties, rule(seen.variances, seen.peaks, 500, 4))
    for model in DeconvolutionRegressor(NOISE), DeconvolutionRegressor.published(NOISE):
        assert (model.set_params(level=2).fit(W, y).inspect(GRID).level == 2).all()


@pytest.mark.parametrize("noise", [NOISE, Gamma(shape=2, scale=0.06), Gamma(shape=0.6, scale=0.15)])
def test_defaults_are_accurate_and_converge(noise):
    def error(n, law):
        fits = [DeconvolutionRegressor(law).fit(*sample(n, 1, noise, seed)) for seed in range(3)]
        return np.mean([rmse(model) for model in fits])

    assert error(500, noise) < 0.12
    assert error(50_000, noise) < min(0.04, error(50_000, None) / 3)


def test_an_idle_column_gets_a_lower_level():
    points = np.c_[GRID, GRID[::-1]]
    model = DeconvolutionRegressor(NOISE).fit(*sample(3000, d=2))
    busy, idle = model.inspect(points).level.mean(axis=0)
    assert busy > idle + 1 and rmse(model, points) < 0.1


@PROPERTY
@given(
    st.sampled_from([(1e-9, 0), (1e9, 0), (1, 1e9), (3.7, -40)]),
    st.sampled_from([(1e-9, 0), (-1e9, 0), (1, 1e9), (-0.3, 12)]),
    st.sampled_from([(300, 1), (3000, 1), (300, 2)]),
    st.integers(0, 100),
)
def test_units_origin_and_order_change_nothing(x_units, y_units, shape, seed):
    (a, b), (c, e), (W, y) = x_units, y_units, sample(*shape, seed=seed)
    rng, laws = np.random.default_rng(seed), [NOISE, Gamma(shape=2, scale=0.02)][: shape[1]]
    points, rows = rng.uniform(-0.2, 1.2, (9, shape[1])), rng.permutation(len(y))
    plain = DeconvolutionRegressor(dict(enumerate(laws))).fit(W, y).predict(points)
    changed = DeconvolutionRegressor(dict(enumerate(law.rescaled(a) for law in laws[::-1])))
    changed.fit(a * W[rows, ::-1] + b, c * y[rows] + e)
    assert_allclose((changed.predict(a * points[:, ::-1] + b) - e) / c, plain, atol=2e-3)


def test_kinds_of_column_and_index():
    rng = np.random.default_rng(0)
    days, flag = rng.integers(0, 400, 300), rng.random(300) < 0.5
    X = pd.DataFrame({"day": days * 1.0, "flag": flag * 1.0})
    y = np.sin(days / 60) + flag
    expected = DeconvolutionRegressor().fit(X, y).predict(X[:9])
    assert np.mean(abs(expected - y[:9])) < 0.1
    for same in [
        X.astype("float32"),
        X.astype({"day": int, "flag": bool}),
        X.astype({"day": "Int64", "flag": "boolean"}),
        X.assign(day=pd.Timestamp("2024-01-01") + pd.to_timedelta(days, unit="D")),
        X.set_axis(rng.integers(0, 5, 300)),
    ]:
        model = DeconvolutionRegressor().fit(same, pd.DataFrame({"y": y}))
        assert_allclose(model.predict(same.iloc[:9, ::-1]), expected, atol=1e-3)
    with pytest.raises(ValueError, match="missing.*'flag'"):
        model.predict(X[["day"]])


@pytest.mark.parametrize("value", [0.0, -7.3])
def test_constant_response(value):
    model = DeconvolutionRegressor(NOISE).fit(sample()[0], np.full(500, value))
    assert_allclose(model.predict(GRID), value)


def test_three_distinct_values_give_the_group_means():
    rng, values = np.random.default_rng(0), np.array([[0.0], [1.0], [10.0]])
    group = rng.integers(0, 3, 600)
    y = np.array([2.0, -1.0, 0.5])[group] + rng.normal(0, 0.2, 600)
    assert_allclose(
        DeconvolutionRegressor().fit(values[group], y).predict(values), [2, -1, 0.5], atol=0.06
    )


@pytest.mark.parametrize("rows", [3, 5])
def test_a_rare_value_keeps_its_own_mean(rows):
    X = 1.0 * (np.arange(1000) < rows)[:, None]
    y = 3 * X[:, 0] + np.random.default_rng(0).normal(0, 0.1, 1000)
    assert_allclose(DeconvolutionRegressor().fit(X, y).predict([[0], [1]]), [0, 3], atol=0.15)


def test_a_duplicated_column_is_right_on_the_diagonal():
    X, y = sample(noise=Laplace(scale=0))
    assert rmse(DeconvolutionRegressor().fit(np.c_[X, 2 * X], y), np.c_[GRID, 2 * GRID]) < 0.08


@pytest.mark.parametrize("n", [500, 5000])
@pytest.mark.parametrize("wild", [-999, 1e30])
def test_one_wild_reading_changes_little(n, wild):
    W, y = sample(n)
    clean = DeconvolutionRegressor(NOISE).fit(W, y).predict(GRID)
    W[0] = wild
    assert_allclose(DeconvolutionRegressor(NOISE).fit(W, y).predict(GRID), clean, atol=0.06)


@pytest.mark.parametrize("n", [800, 8000])
def test_a_wide_gap_is_bridged(n):
    rng, noise = np.random.default_rng(0), Laplace(scale=0.03)
    X, far = rng.random((n, 1)), rng.random(n) < 0.3
    y = X[:, 0] + 2 * far + rng.normal(0, 0.2, n)
    W = X + 10 * far[:, None] + noise.sample(X.shape, rng=rng)
    model = DeconvolutionRegressor(noise).fit(W, y)
    assert_allclose(model.predict(np.r_[GRID, GRID + 10]), np.r_[GRID, GRID + 2][:, 0], atol=0.15)
    assert_allclose(model.predict(np.linspace(1, 10, 200)[:, None]), 1.5, atol=0.9)


def test_a_thin_tail_follows_its_own_data():
    rng, noise = np.random.default_rng(0), Laplace(scale=0.1)
    X, points = rng.lognormal(0, 1, (3000, 1)), np.linspace(0.5, 15, 60)[:, None]
    y = np.log(X[:, 0]) + rng.normal(0, 0.2, 3000)
    model = DeconvolutionRegressor(noise).fit(X + noise.sample(X.shape, rng=rng), y)
    assert_allclose(model.predict(points), np.log(points[:, 0]), atol=0.25)


def test_the_noise_is_undone_in_thin_tails():
    rng, noise = np.random.default_rng(0), Laplace(sd=0.4)
    X, points = rng.normal(size=(50_000, 1)), np.array([[-2.75], [-2.5], [2.5], [2.75]])
    W, y = X + noise.sample(X.shape, rng=rng), X[:, 0] + rng.normal(0, 0.3, len(X))
    undone, ignored = (DeconvolutionRegressor(g).fit(W, y).predict(points) for g in (noise, None))
    assert np.mean(undone / points[:, 0]) == pytest.approx(1, abs=0.05)
    assert np.mean(ignored / points[:, 0]) == pytest.approx(1 / 1.16, abs=0.05)  # the reliability


@pytest.mark.parametrize("n", [1000, 30_000])
def test_exact_covariates_give_a_smooth_curve(n):
    x = np.linspace(0, 1, 2001)[:, None]
    fits = [DeconvolutionRegressor().fit(*sample(n, 1, Laplace(scale=0), k)) for k in range(3)]
    rise_and_fall = np.mean([abs(np.diff(model.predict(x))).sum() for model in fits])
    assert rise_and_fall < 1.15 * 4  # the sine's own is 4


@pytest.mark.parametrize("noise", [NOISE, Laplace(scale=0)])
@pytest.mark.parametrize("wild", [10, -999, 1e30])
def test_one_wild_response_changes_little(noise, wild):
    W, y = sample(noise=noise)
    clean = DeconvolutionRegressor(noise).fit(W, y).predict(GRID)
    y[0] = wild
    assert_allclose(DeconvolutionRegressor(noise).fit(W, y).predict(GRID), clean, atol=0.03)
    assert y[0] == wild


def test_rare_events_keep_their_rate():
    rng = np.random.default_rng(0)
    X, y = rng.random((3000, 1)), 1.0 * (rng.random(3000) < 0.01)
    assert DeconvolutionRegressor().fit(X, y).predict(X).mean() == pytest.approx(y.mean(), rel=0.15)


def test_a_peak_of_a_ten_thousandth_of_the_domain():
    def peak(x):
        return 5 * np.exp(-(((x[:, 0] - 0.4) / 1e-4) ** 2) / 2)

    rng, points = np.random.default_rng(0), 0.4 + np.array([[0], [1e-4], [3e-4], [1e-3]])
    X = rng.random((300_000, 1))
    model = DeconvolutionRegressor().fit(X, peak(X) + rng.normal(0, 0.3, len(X)))
    assert_allclose(model.predict(points), peak(points), atol=0.5)


def test_rows_that_crowd_into_a_thousandth_of_the_domain():
    X, y = sample(3000, noise=Laplace(scale=0))
    X[::3] += 3000
    assert rmse(DeconvolutionRegressor().fit(X, y), np.r_[GRID, GRID + 3000]) < 0.06


def test_a_biased_local_mean_has_no_say_among_many_rows():
    rng = np.random.default_rng(0)
    X, points = rng.standard_t(3, (10_000, 3)), np.array([[0, 0.5, 0.8], [-1, 0, -0.5]])
    model = DeconvolutionRegressor().fit(X, np.tanh(2 * X[:, 2]) + rng.normal(0, 0.3, len(X)))
    assert_allclose(model.predict(points), np.tanh(2 * points[:, 2]), atol=0.08)


def test_the_grids_of_three_columns_reach_level_3_on_all_axes():
    W, y = sample(20_000, d=3, noise=Laplace(scale=0))
    assert [3, 3, 3] in DeconvolutionRegressor().fit(W, y).levels_.tolist()


def test_a_fixed_level_gives_way_in_a_gap():
    X, y = sample(2000, noise=Laplace(scale=0))
    X[::2] += 10
    model = DeconvolutionRegressor(level=5).fit(X, y / 10 + (X[:, 0] > 5))
    assert_allclose(model.predict([[0.5], [2], [9], [10.5]]), [0, 0, 1, 1], atol=0.1)


def test_edges_outside_and_a_single_point():
    W, _ = sample(noise=Laplace(scale=0))
    model = DeconvolutionRegressor().fit(W, 1 + W[:, 0])
    assert_allclose(model.predict([[-1e300], [0], [1], [50]]), [1, 1, 2, 2], atol=0.03)
    assert model.predict(GRID[3:4]) == pytest.approx(model.predict(GRID)[3])
    assert_allclose(model.inspect(GRID).prediction, model.predict(GRID))


def test_ten_rows_and_a_noise_of_size_zero():
    W, y = sample(10, d=3)
    predicted = DeconvolutionRegressor(Laplace(scale=0)).fit(W, y).predict(W)
    assert_array_equal(predicted, DeconvolutionRegressor().fit(W, y).predict(W))
    assert np.std(predicted - y) < np.std(y)


@pytest.mark.parametrize(
    "change, message",
    [
        (lambda X, y: (X.assign(age=X["age"].shift()), y), "'age' contains NaN"),
        (lambda X, y: (X.assign(age=np.inf), y), "'age' contains infinity"),
        (lambda X, y: (X, np.r_[np.nan, y[1:]]), "y contains NaN"),
        (lambda X, y: (X, y[1:]), "unequal lengths"),
        (lambda X, y: (X[:5], y[:5]), "Too few rows"),
        (lambda X, y: (X.assign(age=3), y), "'age' is constant"),
        (lambda X, y: (X.assign(age=["1,5", "n/a"] * 100), y), "'age' holds numbers as text"),
        (lambda X, y: (X.assign(age=["old", "young"] * 100), y), "'age' holds text"),
        (lambda X, y: (X.assign(age=X["age"] / 10), y), "'age'.*larger than the spread"),
        (lambda X, y: (np.tile(X, 6), y), "12 columns.*WaveletRegressor"),
    ],
)
def test_bad_data_is_named(change, message):
    with pytest.raises(ValueError, match=message):
        DeconvolutionRegressor(NOISE).fit(*change(*frame()))


@pytest.mark.parametrize(
    "options, message",
    [
        ({"noise": {"weight": NOISE}}, "'weight', which does not exist"),
        ({"noise": Gaussian(sd=0.1)}, "Use WaveletRegressor"),
        ({"noise": 0.1}, "must be a law"),
        ({"noise": NOISE, "wavelet": "db3"}, "too rough"),
        ({"wavelet": "bior2.2"}, "not an orthogonal wavelet"),
        ({"level": (1, 2, 3)}, "one for each of the 2"),
        ({"level": 40}, "level is a number"),
        ({"domain": (1, 0)}, "domain is"),
        ({"domain": [(0, 1), (50, 90)]}, "column 'age' run from"),
        ({"domain": (0, 0.01)}, "does not suit the domain"),
        ({"domain": (-100, 100)}, "does not suit the domain"),
        ({"domain": {"age": (0, 1)}}, "domain is"),
        ({"level": "auto"}, "level is a number"),
        ({"gamma": -1}, "gamma must be"),
        ({"rule": "theorem"}, "rule is"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        DeconvolutionRegressor(**options).fit(*frame())


def test_limits_are_refused_before_the_work():
    W, y = sample(20_000, d=8)
    with pytest.raises(ValueError, match="candidates, and the limit"):
        DeconvolutionRegressor.published(NOISE).fit(W, y)
    with pytest.raises(ValueError, match="the limit for one call"):
        DeconvolutionRegressor(NOISE).fit(W[:, :4], y).predict(W[:, :4])
    with pytest.raises(ValueError, match="the limit for one call"):
        DeconvolutionRegressor().fit(W[:, :2], y).predict(np.zeros((5_000_000, 2)))


def test_many_rows_of_two_columns_give_the_unbinned_estimate(monkeypatch):
    rng, n = np.random.default_rng(0), 70_000
    X = rng.gamma(4, size=(n, 2)) / 8
    W, y = X + NOISE.sample(n, rng=rng)[:, None] * [1, 0], sine(X) + rng.normal(0, 0.25, n)
    points = np.r_[X[:12], [[2, 2]]]  # the last is in a thin tail
    model = DeconvolutionRegressor({0: NOISE})
    binned = model.fit(W, y).predict(points)
    monkeypatch.setattr(KernelMeans, "bin", lambda self: None)
    exact = model.fit(W, y).predict(points)
    error = np.sqrt(np.mean((exact - sine(points))[:12] ** 2))
    assert 0 < np.sqrt(np.mean((binned - exact)[:12] ** 2)) < 0.1 * error
    assert binned[12] == pytest.approx(exact[12], abs=0.02)


def test_inspect_holds_few_pairs_of_candidates_at_a_time():
    W, y = sample(1000, d=2)
    model = DeconvolutionRegressor().fit(W, y)
    tracemalloc.start()
    seen = model.inspect(W[:200])
    used = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert used < 40 * seen.estimates.nbytes


@pytest.mark.parametrize("d", [1, 2])
def test_memory_is_linear_in_the_rows(d):
    def peak(n):
        W, y = sample(n, d)
        tracemalloc.start()
        DeconvolutionRegressor(NOISE).fit(W, y).predict(W[:3])
        used = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return used

    few, many = peak(20_000), peak(200_000)  # both include the grids, whose size is bounded
    assert many < min(12 * few, few + 200 * 180_000, 100e6)


def test_score_prefers_the_fit_that_undoes_the_noise():
    (W, y), (new, new_y) = sample(2500), sample(1500, seed=1)
    levels = {level: DeconvolutionRegressor(NOISE, level=level).fit(W, y) for level in (1, 2.5)}
    assert levels[2.5].score(new, new_y) > levels[1].score(new, new_y)
    best = DeconvolutionRegressor().fit(W, y).score(new, new_y)  # estimates E[Y | W] directly
    assert DeconvolutionRegressor(NOISE).fit(W, y).score(new, new_y) == pytest.approx(
        best, abs=0.005
    )


def test_scikit_learn_tools_and_no_side_effects():
    X, y = frame()
    kept, state = (X.copy(), y.copy()), np.random.get_state()[1].copy()  # noqa: NPY002
    model = DeconvolutionRegressor({"dose": NOISE}).fit(X, y)
    expected = model.predict(X[:5])
    piped = make_pipeline(FunctionTransformer(), clone(model)).fit(X, y)
    for twin in piped, pickle.loads(pickle.dumps(model)):
        assert_array_equal(twin.predict(X[:5]), expected)
    search = GridSearchCV(DeconvolutionRegressor(NOISE), {"gamma": [500, 0.05]}, cv=2)
    assert search.fit(X[["dose"]], y).best_params_ == {"gamma": 0.05}
    assert X.equals(kept[0]) and (y == kept[1]).all()
    assert_array_equal(np.random.get_state()[1], state)  # noqa: NPY002


@pytest.mark.parametrize("d", [1, 2])
def test_table_and_plot_show_the_choice(d):
    seen = DeconvolutionRegressor(NOISE).fit(*sample(d=d)).inspect(np.full((2, d), [[0.3], [0.6]]))
    table = seen.table(1)
    assert table["chosen"].idxmax() == table["criterion"].idxmin()
    blend = (table["weight"] * table["estimate"]).sum()  # the local mean has what little is left
    assert blend == pytest.approx(seen.prediction[1], abs=0.01)
    drawn = seen.plot(1).axes[1].lines[0].get_ydata()
    assert drawn.min() == table["criterion"].min()


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_check_estimator():
    check_estimator(DeconvolutionRegressor())
