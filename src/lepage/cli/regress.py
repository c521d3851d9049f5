"""``lepage regress``."""

from functools import partial
from typing import Any, Literal

from lepage.cli.model_options import Model, Pairs, check_netcdf, read_numbers
from lepage.cli.options import File, SavedOptions
from lepage.cli.questions import Questions

SHOWN = 40  # groups that the summary lists


def regress(
    file: File,
    formula: str,
    /,
    *,
    start: Pairs = (),
    scale: str | None = None,
    effects: Literal["normal", "student-t"] = "normal",
    effects_of: str | None = None,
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
        Such as "y ~ x1 + C(group) + (1 | subject)". Put a name with spaces between backticks.
    start
        NAME=VALUE makes the formula a curve in that parameter, which starts there. May be repeated.
    scale
        A formula such as "~ x1" for the logarithm of the noise's scale.
    effects
        The law of the effects in terms such as (1 + x | subject). With student-t an odd group does
        no harm.
    effects_of
        A grouping column: show each group's effects, and make them the table that --csv writes.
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
        "effects": effects,
        "weights": weights,
        "parameterization": parameterization,
    }
    answer = partial(questions.answered, many=bool(options.many.by))
    if effects_of is not None:
        if options.many.by:
            raise ValueError("--effects-of gives a table for one fit, so it cannot go with --by")
        answer = partial(_with_effects, answer, effects_of)
    run(file, partial(_regress, formula, given | model.keywords(), answer), options)


def _with_effects(answer: Any, group: str, fit: Any, fitted: Any) -> Any:
    from lepage.cli.report import compose
    from lepage.inference.summary import Summary

    if not hasattr(fit, "effects"):
        raise ValueError("--effects-of needs a term such as (1 | g), and the formula has none")
    table, caption = fit.effects(group), f"Effects of {group}, with 95% intervals"
    if len(table) > SHOWN:
        caption += f" (the first {SHOWN} of {len(table):,}; --csv writes all)"
    shown = Summary("", tables={caption: table.head(SHOWN)})
    return compose(answer(fit, fitted=fitted), shown=shown, table=lambda: table)


def _regress(formula: str, keywords: dict[str, Any], answer: Any, frame: Any, rng: Any) -> Any:
    from lepage.models.regression.regress import regress

    return answer(regress(formula, frame, rng=rng, **keywords), fitted=frame)
