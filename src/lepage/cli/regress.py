"""``lepage regress``."""

from functools import partial
from typing import Any, Literal

from lepage.cli.model_options import Model, check_netcdf
from lepage.cli.options import File, Options


def regress(
    file: File,
    formula: str,
    /,
    *,
    scale: str | None = None,
    weights: str | None = None,
    parameterization: Literal["S0", "S1"] = "S0",
    model: Model = Model(),
    options: Options = Options(),
) -> None:
    """Regression with heavy-tailed noise.

    Parameters
    ----------
    formula
        Such as "y ~ x1 + C(group)". Put a name with spaces between backticks.
    scale
        A formula such as "~ x1" for the logarithm of the noise's scale.
    weights
        A column of weights: a row of weight k counts as k rows.
    parameterization
        Whether the line follows a stable noise's peak (S0) or its mean (S1).
    """
    from lepage.cli.runner import run
    from lepage.models.regression.regress import regress

    check_netcdf(model.method, options)
    given: dict[str, Any] = {
        "scale": scale,
        "weights": weights,
        "parameterization": parameterization,
    }
    run(file, partial(regress, formula, **given | model.keywords()), options)
