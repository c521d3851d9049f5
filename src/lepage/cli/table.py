"""``lepage table``."""

from pathlib import Path


def table(
    *fits: str,
    digits: int = 2,
    level: float | None = None,
    latex: bool = False,
    csv: bool = False,
) -> None:
    """Print saved fits side by side.

    Parameters
    ----------
    fits
        Files that --save has written. Each column is named after its file.
    digits
        The significant digits of each standard error, to which its estimate is rounded.
    level
        Give intervals of this level in place of the standard errors.
    latex
        Print LaTeX, for the booktabs package.
    csv
        Print CSV.
    """
    from lepage.inference.summary import Summary
    from lepage.io.outputs import to_csv
    from lepage.io.saved.kinds import load
    from lepage.models.questions.side_by_side import side_by_side

    if not fits:
        raise ValueError("give one or more files that --save has written")
    if latex and csv:
        raise ValueError("--latex and --csv cannot share standard output")
    stems = [Path(path).stem for path in fits]
    names = stems if len(set(stems)) == len(stems) else fits
    found = side_by_side(dict(zip(names, map(load, fits), strict=True)), digits=digits, level=level)
    if latex or csv:
        print(found.to_latex() if latex else to_csv(found, printed=True), end="")
    else:
        spread = "standard errors" if level is None else f"{100 * level:g}% intervals"
        print(Summary("Fits side by side", tables={f"Estimates, with {spread}": found}))
