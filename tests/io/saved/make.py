"""Writes a saved fit of each kind that has none here, and what it answered.

Every later version must open these files, so they are never written again.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd

import lepage as lp

HERE = Path(__file__).parent
NEW = pd.DataFrame({"x": [2.0, 7.5], "g": ["b", "a"], "w": [1.0, 3.0], "y": [4.0, 12.0]})


def fitters():
    rng, n = np.random.default_rng(0), 400
    data = pd.DataFrame({"x": rng.uniform(1, 9, n), "g": rng.choice(list("abcdef"), n)})
    data["w"] = rng.integers(1, 4, n)
    data["y"] = 1 + data.x + (data.g == "b") + rng.standard_t(3, n)
    few, curve = {"draws": 50, "chains": 2, "rng": 0}, {"a": 1, "b": 1, "c": 1}
    many = ["a", "b", *(f"level {i}" for i in range(48))] * 8
    ml = {"method": "ml", "noise": "student-t"}
    return {
        "posterior": lambda: lp.regress("y ~ ns(x, 2) + g", data, scale="~ offset(log(w))", **few),
        "maximum": lambda: lp.regress("y ~ center(x)", data.round(), censored=(3, None), **ml),
        "curve": lambda: lp.regress("y ~ a + b * x^c", data, start=curve, noise="skew-t", **few),
        "groups": lambda: lp.regress("y ~ x + (1 + x | g)", data, effects="student-t", **few),
        "factor": lambda: lp.regress("y ~ x + g", data.assign(g=many), **few | {"draws": 10}),
        "garch": lambda: lp.autoregress(data.y, 1, volatility="garch", moving_average=[2], **ml),
        "score": lambda: lp.autoregress(data.y, 1, volatility="score", **ml),
        "stable": lambda: lp.fit_stable(data.y - data.x, "bayes", parameterization="S1", **few),
        "quantiles": lambda: lp.fit_stable(data.y - data.x, "quantile"),
        "states": lambda: lp.fit_state_space(
            data.y[:60].cumsum(),
            exog=data[["x"]][:60],
            season=4,
            observation_noise=lp.StudentT(4),
            **few,
        ),
    }


def answers(fit):
    """Those that use no random numbers."""
    if isinstance(fit, lp.StateSpaceFit):  # its filter's small errors may change between versions
        return {"table": fit.table().to_numpy(float).tolist(), "season": fit.season.tolist()}
    found = {"table": fit.table(), "cov": fit.cov.iloc[:12, :12]}
    if isinstance(fit, lp.StableFit):
        found |= {"logpdf": fit.logpdf(NEW.y), "risk": fit.value_at_risk(0.03).iloc[:, :3]}
    elif isinstance(fit, lp.AutoregressionFit):
        found |= {"logpdf": fit.logpdf(NEW.y.to_numpy())}
    else:
        found |= {"logpdf": fit.logpdf(NEW), "predict": fit.predict(NEW)}
    return {name: table.to_numpy(float).tolist() for name, table in found.items()}


if __name__ == "__main__":
    for name, fitter in fitters().items():
        if not (path := HERE / f"{name}.lepage").exists():
            (fit := fitter()).save(path)
            record = {"summary": repr(fit), "answers": answers(fit)}
            path.with_suffix(".json").write_text(json.dumps(record) + "\n")
