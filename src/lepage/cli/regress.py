"""``lepage regress``."""

from functools import partial

from lepage.cli.model_options import Model, check_netcdf
from lepage.cli.options import File, Options


def regress(
    file: File,
    formula: str,
    /,
    *,
    scale: str | None = None,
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
    """
    from lepage.cli.runner import run
    from lepage.models.regression.regress import regress

    check_netcdf(model.method, options)
    run(file, partial(regress, formula, scale=scale, **model.keywords()), options)
