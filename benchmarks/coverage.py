"""How often WaveletRegressor's 95% bands and intervals hold the truth."""

import numpy as np
import pandas as pd

from benchmarks import noisy_scenarios, scenarios
from benchmarks.simulation import BETA, Additive, Scenario, normal
from wavelib import Laplace, WaveletRegressor

NOISY_ADDITIVE = Additive(
    "noisy_additive", 1000, scenarios.SMOOTH[:2], errors=normal(0.5), noise=Laplace(scale=0.075)
)


def hits(scenario: Scenario, repetition: int) -> dict[str, float]:
    model = WaveletRegressor(linear=scenario.linear, noise={0: scenario.noise})
    model.fit(*scenario.train(repetition))
    X, truth = (part[:300] for part in scenario.test())
    bands = [model.confidence_band(X, simultaneous=together) for together in (False, True)]
    pointwise, together = ((band["lower"] <= truth) & (truth <= band["upper"]) for band in bands)
    table = model.summary()
    beta = BETA[table.index].between(table["lower"], table["upper"])
    return {"pointwise": pointwise.mean(), "simultaneous": together.all(), "beta": beta.mean()}


def measure(runs: int = 120) -> pd.DataFrame:
    rows = []
    held_out = [s for s in [*scenarios.HELD_OUT[:2], *noisy_scenarios.HELD_OUT] if s.rows <= 3000]
    for s in [*scenarios.STANDARD[:5], *noisy_scenarios.STANDARD, NOISY_ADDITIVE, *held_out]:
        found = pd.DataFrame([hits(s, repetition) for repetition in range(runs)], dtype=float)
        errors = (found.std() / np.sqrt(runs)).add_suffix("_se")
        rows.append({"scenario": s.name, "runs": runs, **found.mean(), **errors})
        print(*rows[-1].values(), flush=True)
    return pd.DataFrame(rows)
