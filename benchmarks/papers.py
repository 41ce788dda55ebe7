"""The two papers' estimators against their targets: python -m benchmarks.papers

Their growth with the rows is in the table of timings. The exit status is 1 if a target is missed.
"""

import sys
from collections.abc import Iterator
from itertools import product

import numpy as np

from benchmarks import noisy_scenarios, scenarios
from benchmarks.cost import megabytes, seconds
from benchmarks.simulation import Additive, Scenario, normal
from wavelib import DeconvolutionRegressor, Laplace, MarginalIntegrationRegressor
from wavelib.book.signals import doppler

Figures = Iterator[tuple[str, float, float]]  # a name, a measurement and the most allowed


def rmse(model, scenario: Scenario) -> float:
    X, mean = scenario.test()
    fits = [model.fit(*scenario.train(r)).predict(X) for r in range(scenario.repetitions)]
    return np.sqrt(np.mean((fits - mean) ** 2, axis=1)).mean()


def draw_and_fit(make, rng, rows, design, scale, points) -> None:
    noise, x = Laplace(scale=scale), rng.beta(*design, (rows, 1))
    y = rng.normal(doppler(x[:, 0]), 0.15)
    make(noise).fit(x + noise.sample(x.shape, rng=rng), y).predict(np.reshape(points, (-1, 1)))


def table_2(rng) -> None:
    for *cell, _ in product([(1, 1), (2, 2), (0.5, 2)], [0.075, 0.1], [0.25, 0.9], range(100)):
        draw_and_fit(DeconvolutionRegressor.published, rng, 1024, *cell)


def paper_a() -> Figures:
    rng, targets = np.random.default_rng(0), {"doppler": 0.245, "sine": 0.14, "bump": 0.14}
    yield "seconds for the 1,200 fits of Table 2", seconds(table_2, rng), 2
    set_ups = {"defaults": DeconvolutionRegressor, "published": DeconvolutionRegressor.published}
    for name, make in set_ups.items():
        for s in noisy_scenarios.STANDARD:
            if s.name in targets:
                most = targets[s.name] if name == "defaults" else np.inf
                yield f"RMSE on {s.name}, {name}", rmse(make(s.noise), s), most
        call = draw_and_fit, make, rng, 10**6, (1, 1), 0.075, np.linspace(0, 1, 512)
        yield f"seconds for a million rows at 512 points, {name}", seconds(*call), 2
        yield f"MB for a million rows at 512 points, {name}", megabytes(*call), 500


def paper_b() -> Figures:
    default = MarginalIntegrationRegressor(["z1", "z2"])
    published = MarginalIntegrationRegressor.published(["z1", "z2"], domain=None)
    curves = scenarios.SMOOTH
    two = Additive("smooth_4000_two_terms", 4000, curves[1:3], errors=normal(2), repetitions=3)
    for s, most in [(scenarios.STANDARD[1], 1.25), (two, 0.33)]:
        yield f"RMSE on {s.name}, defaults", rmse(default, s), most
        yield f"RMSE on {s.name}, published", rmse(published, s), np.inf
    X, y = Additive("speed", 100_000, curves[:3], errors=normal(2)).train(0)
    yield "seconds for 100,000 rows of three columns", seconds(default.fit, X, y), 3
    yield "MB for 100,000 rows of three columns", megabytes(default.fit, X, y), 1000


if __name__ == "__main__":
    missed = False
    for paper, figures in [("A", paper_a()), ("B", paper_b())]:
        for name, value, most in figures:
            verdict = f"  {'met' if value <= most else 'MISSED'}: at most {most}"
            print(f"{paper}  {name:56}{value:9.3f}{verdict * (most < np.inf)}", flush=True)
            missed |= bool(value > most)
    sys.exit(missed)
