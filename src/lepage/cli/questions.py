"""The options that put questions to a regression."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Group, Parameter

if TYPE_CHECKING:
    from lepage.inference.results import Result

Texts = Annotated[tuple[str, ...], Parameter(show_default=False, allow_leading_hyphen=True)]


@Parameter(name="*", group=Group("Questions", sort_key=0.5))
@dataclass(frozen=True, kw_only=True)
class Questions:
    """What to work out from the fit.

    Parameters
    ----------
    contrast
        A function of the parameters, such as 'x1 - x2'. May be repeated.
    slopes
        A column: the average change of the response for one unit of it. May be repeated.
    means
        A column: the average response at each of its levels. Repeat it to cross columns.
    versus
        For --means: the level from which the others' differences are given.
    at
        NAME=A,B,... holds a column at each of these values, and NAME at each of its levels.
    of
        Whether slopes and means are those of the response's centre or of its mean.
    test
        A term or a contrast that is 0. Repeat it to test several jointly.
    clustered
        A column: give the coefficients with errors clustered by it.
    cov
        Give the covariance of the parameters.
    level
        Of the intervals of these answers.
    """

    contrast: Texts = ()
    slopes: Texts = ()
    means: Texts = ()
    versus: str | None = None
    at: Texts = ()
    of: Literal["centre", "mean"] = "centre"
    test: Texts = ()
    clustered: str | None = None
    cov: bool = False
    level: float = 0.95

    def check(self) -> None:
        """Refuse, before any fit, options that would do nothing."""
        from lepage.numerics.checks import check_number

        check_number("level", self.level, 0, 1)
        if self.versus is not None and not self.means:
            raise ValueError("--versus belongs to --means, which is not given")
        if self.at and not (self.means or self.slopes):
            raise ValueError("--at belongs to --means or --slopes, and neither is given")

    def answered(
        self, fit: Any, data: Any = None, many: bool = False, fitted: Any = None
    ) -> "Result":
        """The fit with the answers; slopes and means are averaged over ``data`` if it is given.

        One of ``many`` fits has a single row to show, so each figure gets a key of its own.
        ``fitted`` is the table that it was made from, whose columns can name the clusters.
        """
        from lepage.cli.report import compose
        from lepage.data.columns import find_column
        from lepage.inference.summary import Summary

        pairs = (text.partition("=") for text in self.at)
        at = {name.strip(): values.split(",") if sign else None for name, sign, values in pairs}
        shared = {"at": at, "data": data, "of": self.of, "level": self.level}
        intervals, tables = f"with {100 * self.level:g}% intervals", {}
        asked = self.contrast + self.slopes + self.means + self.test or self.clustered
        if asked and not hasattr(fit, "contrast"):
            raise ValueError("only a regression has contrasts, slopes, means, tests and clusters")
        if self.contrast:
            answer = fit.contrast(*self.contrast, level=self.level)
            tables["contrasts"] = f"Contrasts, {intervals}", answer.rename_axis("contrast")
        if self.slopes:
            answer = fit.slopes(self.slopes, **shared)
            answer.index = answer.index.set_names(["slope", *answer.index.names[1:]])
            tables["slopes"] = f"Average slopes of the {self.of}, {intervals}", answer
        if self.means:
            less = "" if self.versus is None else f" less that at {self.versus}"
            answer = fit.means(self.means, versus=self.versus, **shared)
            tables["means"] = f"Average {self.of}{less}, {intervals}", answer
        if self.test:
            answer = fit.test(*self.test).to_frame(", ".join(self.test)).T.astype({"df": int})
            tables["test"] = "F test that all are 0", answer.rename_axis("hypotheses")
        if self.clustered:
            by = self.clustered if fitted is None else fitted[find_column(fitted, self.clustered)]
            answer = fit.clustered(by, self.level).rename_axis("coefficient")
            tables["clustered"] = f"Errors clustered by {self.clustered}, {intervals}", answer
        if self.cov:
            tables["cov"] = "Covariance", fit.cov.rename_axis("parameter")
        shown = Summary("", tables={caption: _flat(table) for caption, table in tables.values()})
        record = {key: table for key, (_, table) in tables.items()}
        if many:
            record = {
                f"{key}[{label}]_{column}": value
                for key, table in record.items()
                for label, row in _flat(table).iterrows()
                for column, value in row.drop(["ess", "rhat"], errors="ignore").items()
            }
        return compose(fit, shown=shown, record=record)


def _flat(table: Any) -> Any:
    """With one label for each row."""
    if table.index.nlevels == 1:
        return table
    labels = [", ".join(map(str, key)) for key in table.index]
    return table.set_axis(labels).rename_axis(", ".join(table.index.names))
