"""``lepage demo``: one regression by least squares and with stable noise."""

from pathlib import Path
from typing import TYPE_CHECKING

from lepage.cli.options import Output

if TYPE_CHECKING:
    from lepage.inference.results import Result

DATA = Path(__file__).with_name("state_crime.csv")
FORMULA = "murder ~ poverty"
CREDIT = (
    "Data: murders per 100,000 people and the percentage below the poverty line, for the 50 US "
    "states and the District of Columbia in 2009. From the US Census Bureau's Statistical "
    "Abstract, as distributed with statsmodels; public domain."
)


def demo(*, output: Output = Output()) -> None:
    """Show what stable noise changes against least squares, on real data."""
    from lepage.cli.runner import present

    present(_contrast, output)


def _contrast(seed: int) -> "Result":
    import pandas as pd

    from lepage.cli.report import compose
    from lepage.inference.summary import Summary
    from lepage.models.regression.regress import regress

    states = pd.read_csv(DATA, index_col="state")
    stable = regress(FORMULA, states, rng=seed)
    outlier = stable.residuals.abs().idxmax()
    fits = {
        "least squares": regress(FORMULA, states, noise="normal", method="ml"),
        f"least squares without {outlier}": regress(
            FORMULA, states.drop(outlier), noise="normal", method="ml"
        ),
        "stable noise, all rows": stable,
    }
    slopes = pd.DataFrame({name: fit.table().loc["poverty"] for name, fit in fits.items()}).T
    ordinary, without, robust = slopes["estimate"]
    story = (
        f"One row of {stable.n}, {outlier}, moves the least-squares slope from {without:.2f} to "
        f"{ordinary:.2f}. Stable noise expects such rows: it keeps them all and gives "
        f"{robust:.2f}, with {slopes['stderr'].iloc[2] / slopes['stderr'].iloc[0]:.0%} of the "
        "standard error. α = 2 would be normal noise; the smaller α, the heavier the tails."
    )
    notes = [story, CREDIT, 'For your own table: lepage regress FILE "y ~ x1 + x2"']
    table = slopes[["estimate", "stderr", "low", "high"]]
    return compose(
        stable, notes, shown=Summary("", tables={"The slope of poverty, three ways": table})
    )
