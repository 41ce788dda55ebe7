"""The default estimator: accuracy, invariance, awkward data, and scikit-learn's conventions."""

import pickle
import tracemalloc

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from wavelib import MarginalIntegrationRegressor as Model
from wavelib.book.mixing import autoregression


def truth(X):
    return (np.sin(6 * X.a) + 2 * X.b**2 + 1.5 * X.z).to_numpy()


def sample(n=500, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.random((n, 2)), columns=["a", "b"])
    X["z"] = X.a + rng.normal(size=n)
    return X, truth(X) + rng.normal(0, 0.2, n)


X, Y = sample()
FITTED = Model("z").fit(X, Y)


def rmse(a, b):
    return np.sqrt(np.mean((a - b) ** 2))


def test_fit_is_accurate_inside_and_at_the_corners():
    model = Model("z").fit(*sample(4000))
    corners = pd.DataFrame({"a": [0, 0, 1, 1], "b": [0, 1, 0, 1], "z": 0})
    assert rmse(model.predict(X), truth(X)) < 0.025
    assert_allclose(model.predict(corners), truth(corners), atol=0.12)


def test_the_parts_add_up_and_components_are_centred():
    parts = FITTED.components(X[["b", "a"]])
    assert_allclose(
        FITTED.intercept_ + parts.sum(axis=1) + X.z * FITTED.coef_[0], FITTED.predict(X)
    )
    assert_allclose(parts.mean(), 0, atol=1e-12)
    assert_allclose(FITTED.residuals_, Y - FITTED.predict(X))


def test_each_column_gets_its_own_level():
    y = np.sin(40 * X.a) + X.b + Y - truth(X)
    levels = Model("z").fit(X, y).level_
    assert levels[0] >= 4 and levels[1] <= 2


@pytest.mark.parametrize("known", [False, True])
def test_components_are_marginal_effects_when_columns_interact(known):
    """Averaged over q, ab has slope 1/2 in a. Unweighted least squares finds a parabola."""
    rng = np.random.default_rng(0)
    U = rng.random((60_000, 2))

    def density(U):
        return 1 + 0.8 * np.cos(np.pi * U[:, 0]) * np.cos(np.pi * U[:, 1])

    U = U[1.8 * rng.random(len(U)) < density(U)]
    grid = np.linspace(0.1, 0.9, 9)

    def miss(**options):
        model = Model(level=2, **options).fit(U, U.prod(axis=1))
        return np.abs(model.components(np.c_[grid, grid])[0] - (grid - 0.5) / 2).max()

    assert miss(density=density if known else None) < 0.006
    assert miss(density=lambda U: np.ones(len(U))) > 0.015


@pytest.mark.parametrize("domain", [None, (0, 1)])
def test_q_decides_where_the_other_columns_are_averaged(domain):
    U, grid = np.random.default_rng(0).random((20_000, 2)), np.linspace(0.1, 0.9, 9)
    model = Model(level=2, domain=domain, q={1: stats.beta(4, 2)}).fit(U, U.prod(axis=1))
    assert_allclose(model.components(np.c_[grid, grid])[0], (grid - 0.5) * 2 / 3, atol=0.01)


@pytest.mark.parametrize("rho", [0, 0.7])
def test_intervals_cover_under_unequal_variances_and_dependence(rho):
    covered = []
    for seed in range(200):
        x, z, error = autoregression((500, 3), rho, rng=seed).T
        y = np.sin(x) + z + (0.3 + np.abs(z)) * error
        row = Model(1, level=2, dependent=rho > 0).fit(np.c_[x, z], y).summary().iloc[0]
        covered.append(row.lower < 1 < row.upper)
    assert 0.88 <= np.mean(covered) <= 0.985


def test_intervals_nearly_cover_when_everything_is_very_persistent():
    """The 500 rows are worth about 50 independent ones. Bartlett's weights cover 87%."""
    covered = []
    for seed in range(600):
        x, z, error = autoregression((500, 3), 0.9, rng=seed).T
        row = Model(1, level=2, dependent=True).fit(np.c_[x, z], np.sin(x) + z + error).summary()
        covered.append(row.lower.item() < 1 < row.upper.item())
    assert 0.9 <= np.mean(covered) <= 0.97


def test_a_faint_curve_that_z_follows_does_not_bias_its_coefficient():
    """Prediction alone would leave the wave out, and the coefficient would be 0.12 too large."""
    misses = []
    for seed in range(40):
        rng = np.random.default_rng(seed)
        x = rng.random(500)
        z = np.sin(25 * x) + rng.normal(0, 0.3, 500)
        y = z + 0.15 * np.sin(25 * x) + rng.normal(0, 0.5, 500)
        misses.append(Model(1).fit(np.c_[x, z], y).coef_[0] - 1)
    assert abs(np.mean(misses)) < 0.035


def test_blocks_keep_cross_validation_from_fitting_dependent_errors():
    time, y = np.arange(2000.0)[:, None], autoregression(2000, 0.9, rng=0)
    assert Model(dependent=True).fit(time, y).level_[0] <= 3 < Model().fit(time, y).level_[0]


def test_a_time_series_with_no_linear_term_has_an_empty_summary():
    assert Model(dependent=True).fit(X, Y).summary().empty


def test_psi_takes_a_vector_response():
    pair = np.c_[Y + X.b, X.b]
    model = Model("z", psi=lambda Y: Y[:, 0] - Y[:, 1]).fit(X, pair)
    assert_allclose(model.predict(X), FITTED.predict(X), atol=1e-9)
    assert model.score(X, pair) == pytest.approx(FITTED.score(X, Y))


def test_plot_draws_each_component_in_its_own_units():
    figure = FITTED.plot()
    x, curve = figure.axes[1].lines[0].get_data()
    plt.close(figure)
    assert [axes.get_xlabel() for axes in figure.axes] == ["a", "b"]
    assert_allclose(curve, FITTED.components(np.c_[x, x]).b, atol=1e-9)


def test_plot_shows_dates_as_dates_and_names_the_response():
    frame = X.assign(day=pd.date_range("2020-01-01", periods=len(X)))
    figure = Model("z", psi=np.negative).fit(frame, pd.Series(Y, name="sales")).plot()
    plt.close(figure)
    assert figure.axes[0].get_ylabel() == "effect on Ψ(sales)"
    assert figure.axes[2].lines[0].get_xdata()[0] == np.datetime64("2020-01-01")


@settings(max_examples=20, deadline=None, derandomize=True, database=None)
@given(
    seed=st.integers(0, 1000),
    powers=st.tuples(*4 * [st.integers(-9, 9)]),
    origins=st.tuples(*4 * [st.floats(-1000, 1000)]),
    columns=st.permutations(["a", "b", "z"]),
    tied=st.booleans(),
)
def test_units_origins_and_order_change_nothing(seed, powers, origins, columns, tied):
    X, y = sample(200, seed)
    X, y = (X.round(1), y.round()) if tied else (X, y)
    units, order = 10.0 ** np.array(powers), np.random.default_rng(seed).permutation(200)
    moved = ((X + list(origins[:3])) * units[:3])[columns]
    model = Model("z").fit(X, y)
    other = Model("z").fit(moved.iloc[order], (y[order] + origins[3]) * units[3])
    assert_allclose(other.predict(moved) / units[3] - origins[3], model.predict(X), atol=1e-6)
    assert_allclose(other.summary() * units[2] / units[3], model.summary(), rtol=1e-6)


SAME_DATA = {
    "far from zero": X + 1e9,
    "timestamps": X.assign(a=pd.Timestamp("2020-01-01") + pd.to_timedelta(X.a, unit="D")),
    "shuffled index": X.set_axis(np.random.default_rng(0).permutation(len(X))),
    "repeated index": X.set_axis([7] * len(X)),
    "float32": X.astype("float32"),
    "integers": (X * 1e8).round().astype("int64"),
    "nullable": X.astype("Float64"),
}


@pytest.mark.parametrize("kind", SAME_DATA)
def test_the_form_of_x_changes_nothing(kind):
    frame = SAME_DATA[kind]
    assert_allclose(
        Model("z").fit(frame, pd.Series(Y)).predict(frame), FITTED.predict(X), atol=1e-4
    )


def test_the_form_of_y_changes_nothing():
    assert_allclose(Model("z").fit(X, Y + 1e9).predict(X) - 1e9, FITTED.predict(X), atol=1e-4)
    assert_allclose(Model("z").fit(X, pd.DataFrame(Y)).predict(X), FITTED.predict(X))
    assert_allclose(Model(-1).fit(X.to_numpy(), list(Y)).predict(X.to_numpy()), FITTED.predict(X))


def test_a_constant_response_is_predicted_exactly():
    model = Model("z", dependent=True).fit(X, np.full(len(X), 0.3))
    for result in (model.predict(X), model.predict_quantiles(X), model.predict_relative(X)):
        assert_allclose(result, 0.3)
    assert_allclose(model.summary(), 0, atol=1e-12)


@pytest.mark.parametrize(
    "column, effect",
    [
        (np.resize([0.0, 1.0, 50.0], len(X)), np.cos),
        (np.resize([True, False], len(X)), lambda c: 2.0 * c),
        (np.r_[1e9, sample(seed=1)[0].a[1:]], lambda c: np.sin(6 * np.minimum(c, 1))),
        (sample(seed=1)[0].a + np.resize([0, 1000], len(X)), lambda c: np.sin(4 * (c % 1000))),
        (np.exp(2 * sample(seed=1)[0].z), np.log),
        (np.maximum(sample(seed=1)[0].a - 0.8, 0), lambda c: 9 * c),
    ],
    ids=["three values", "boolean", "wild outlier", "wide gap", "skewed", "mostly zero"],
)
def test_awkward_smooth_columns(column, effect):
    frame = X.assign(c=column)
    model = Model("z").fit(frame, Y + effect(column))
    assert rmse(model.predict(frame), truth(X) + effect(column)) < 0.09


def test_categories_and_booleans_are_linear_terms():
    frame = X.assign(
        group=np.resize(["u", "v", "w"], len(X)), flag=np.resize([True, False], len(X))
    )
    model = Model(["z", "group", "flag"]).fit(frame, Y + (frame.group == "w") - 2 * frame.flag)
    assert list(model.summary().index) == ["z", "group[v]", "group[w]", "flag"]
    assert_allclose(model.coef_, [1.5, 0, 1, -2], atol=0.06)
    with pytest.raises(ValueError, match="'group' has the category 'new'"):
        model.predict(frame.assign(group="new"))


def test_a_category_seen_once_has_the_standard_error_of_one_row():
    frame = X.assign(group=np.where(X.index == 0, "rare", "common"))
    assert Model(["z", "group"]).fit(frame, Y).summary().se.iloc[1] == pytest.approx(0.2, rel=0.15)


def test_prediction_reordered_at_one_point_and_outside_the_range():
    assert_array_equal(FITTED.predict(X[["z", "b", "a"]]), FITTED.predict(X))
    assert_allclose(FITTED.predict(X[3:4]), FITTED.predict(X)[3:4])
    assert_allclose(FITTED.predict(X.assign(a=1e6)), FITTED.predict(X.assign(a=X.a.max())))
    with pytest.raises(ValueError, match=r"missing the column\(s\) \['b'\]"):
        FITTED.predict(X.drop(columns="b"))
    with pytest.raises(ValueError, match="'a' contains NaN"):
        FITTED.predict(X.assign(a=np.nan))


@pytest.mark.parametrize(
    "frame, options, message",
    [
        (X.assign(b=1.0), {}, "'b' is constant"),
        (X.assign(z=1.0), {}, "'z' is constant"),
        (X.assign(c=X.a), {}, r"'c' is collinear with \['a'\]"),
        (X.assign(w=3 - 2 * X.z), {"linear": ["z", "w"]}, r"'w' is collinear with \['z'\]"),
        (X.assign(z=X.a**2 + np.sin(9 * X.b)), {}, "'z' is collinear with the smooth terms"),
        (X.assign(a=X.a.mask(X.index == 4)), {}, "'a' contains NaN"),
        (X.assign(z=X.z.mask(X.index == 4, np.inf)), {}, "'z' contains infinity"),
        (X.assign(z=np.resize(["1,5", "2,5", "n/a"], len(X))), {}, "'z' holds numbers as text"),
        (X.assign(c=np.resize(["u", "v"], len(X))), {}, "'c' holds text"),
        (X[:5], {}, "Too few rows"),
        (pd.DataFrame(np.eye(10, 9)), {"linear": range(3, 9)}, "Too few rows"),
        (X, {"linear": "y"}, "'y', which does not exist"),
        (X, {"linear": ["a", "b", "z"]}, "needs a smooth one"),
        (X, {"q": {"c": stats.norm()}}, "'c', which does not exist"),
        (X, {"q": {"z": stats.norm()}}, "q names the linear"),
        (X, {"q": stats.uniform(5, 1)}, "no mass where column 'a'"),
        (X, {"q": "uniform"}, "q must be a distribution"),
        (X, {"domain": (0, 0.5)}, "'a' spans .* outside the domain"),
        (X, {"domain": 1}, "domain must be"),
        (X, {"density": lambda X: X[:, 0] - 0.5}, "positive, finite"),
        (X, {"level": 1.5}, "level must be"),
        (X, {"level": [1, 2, 3]}, "level must be"),
        (X, {"level": 40}, "level=40 needs"),
        (X, {"wavelet": "bior2.2"}, "not an orthogonal"),
        (X, {"psi": lambda y: y[1:]}, "unequal lengths"),
        (X, {"psi": lambda y: np.where(y > 0, y, np.nan)}, "psi turns the response into NaN"),
        (X, {"psi": "log"}, "psi must be a function"),
        (X, {"density": 1}, "density must be a function"),
    ],
)
def test_bad_input_is_named(frame, options, message):
    with pytest.raises(ValueError, match=message):
        Model(**{"linear": "z", **options}).fit(frame, Y[: len(frame)])


def peak_bytes(call):
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "model, shape",
    [
        (Model(), (50_000, 7)),
        (Model.published(level=1), (50_000, 6)),
        (Model(wavelet="coif17"), (250_000, 3)),
    ],
)
def test_past_its_limits_it_refuses_before_allocating(model, shape):
    data = np.random.default_rng(0).random(shape)

    def refused():
        with pytest.raises(ValueError, match="WaveletRegressor"):
            model.fit(data, data[:, 0])

    assert peak_bytes(refused) < data.nbytes


def test_memory_is_linear_in_the_rows():
    small, large = (
        peak_bytes(lambda n=n: Model("z", level=4).fit(*sample(n))) for n in (10**4, 10**5)
    )
    assert large < 12 * small and large < 1e8


def test_fitting_leaves_the_data_and_the_global_random_state_alone():
    frame, y, state = X.copy(), Y.copy(), pickle.dumps(np.random.get_state())  # noqa: NPY002
    Model("z").fit(frame, y).predict_quantiles(frame)
    assert frame.equals(X) and (y == Y).all()
    assert pickle.dumps(np.random.get_state()) == state  # noqa: NPY002


def test_clone_pickle_pipeline_and_grid_search():
    expected = FITTED.predict(X)
    assert_array_equal(clone(FITTED).fit(X, Y).predict(X), expected)
    assert_array_equal(pickle.loads(pickle.dumps(FITTED)).predict(X), expected)
    assert not clone(Model.published(level=2)).calibrate
    assert_allclose(
        make_pipeline(StandardScaler(), Model(2)).fit(X, Y).predict(X), expected, atol=1e-8
    )
    search = GridSearchCV(Model("z", wavelet="haar"), {"level": [0, 4]}, cv=3).fit(X, Y)
    assert search.best_params_ == {"level": 4}


def flat(X):
    return np.ones(len(X))


TOO_MANY_COLUMNS = [
    "check_dtype_object",
    "check_estimators_dtypes",
    "check_n_features_in_after_fitting",
    "check_regressor_data_not_an_array",
    "check_regressors_int",
    "check_regressors_no_decision_function",
    "check_regressors_train",
]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_scikit_learn_checks():
    check_estimator(Model(density=flat))  # with a known density, every check passes
    reason = "the check's data have too many columns for their density to be estimated"
    expected = dict.fromkeys(TOO_MANY_COLUMNS, reason)
    for result in check_estimator(Model(), expected_failed_checks=expected):
        if result["status"] == "xfail":
            assert "joint density" in str(result["exception"])
