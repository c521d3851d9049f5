"""``lepage regress``."""

from functools import partial
from typing import Any, Literal

from lepage.cli.model_options import Model, Pairs, check_netcdf, read_numbers
from lepage.cli.options import File, SavedOptions
from lepage.cli.questions import Questions


def regress(
    file: File,
    formula: str,
    /,
    *,
    start: Pairs = (),
    scale: str | None = None,
    weights: str | None = None,
    parameterization: Literal["S0", "S1"] = "S0",
    model: Model = Model(),
    questions: Questions = Questions(),
    options: SavedOptions = SavedOptions(),
) -> None:
    """Regression with heavy-tailed noise.

    Parameters
    ----------
    formula
        Such as "y ~ x1 + C(group)". Put a name with spaces between backticks.
    start
        NAME=VALUE makes the formula a curve in that parameter, which starts there. May be repeated.
    scale
        A formula such as "~ x1" for the logarithm of the noise's scale.
    weights
        A column of weights: a row of weight k counts as k rows.
    parameterization
        Whether the line follows a stable noise's peak (S0) or its mean (S1).
    """
    from lepage.cli.runner import run

    questions.check()
    check_netcdf(model.method, options)
    given: dict[str, Any] = {
        "start": read_numbers("start", start) or None,
        "scale": scale,
        "weights": weights,
        "parameterization": parameterization,
    }
    answer = partial(questions.answered, many=bool(options.many.by))
    run(file, partial(_regress, formula, given | model.keywords(), answer), options)


def _regress(formula: str, keywords: dict[str, Any], answer: Any, frame: Any, rng: Any) -> Any:
    from lepage.models.regression.regress import regress

    return answer(regress(formula, frame, rng=rng, **keywords))
