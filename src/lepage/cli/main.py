"""The ``lepage`` command. A command's module is imported only when it runs."""

import sys

from cyclopts import App

from lepage import __version__

COMMANDS = {
    "demo": "Show what stable noise changes against least squares, on real data.",
    "regress": "Regression with heavy-tailed noise.",
    "fit": "Fit a stable law to a column, with value at risk and expected shortfall.",
    "forecast": "Autoregression with heavy-tailed noise, and its forecast.",
    "filter": "Track a level through jumps and outliers.",
    "species": "Forecast the new species that more sampling will find.",
    "cluster": "Cluster rows and estimate their density.",
    "growth": "Output against innovations in the Pitman–Yor growth model.",
}


def main(arguments: list[str] | None = None) -> None:
    """Run a command. Bad input ends with one line and status 2."""
    app = App(name="lepage", help="Inference where averages mislead.", version=__version__)
    for name, description in COMMANDS.items():
        app.command(f"lepage.cli.{name}:{name}", name=name, help=description)
    try:
        app(arguments)
    except ValueError as error:
        print(f"lepage: {error}", file=sys.stderr)
        sys.exit(2)
