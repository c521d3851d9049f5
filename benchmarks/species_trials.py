"""What the back-tests of species share: judging a forecast, and tables of the judgements.

Errors and interval scores are shares of the true total. The score is the 95% interval's width plus
40 times any miss.
"""

SHARES = (0.5, 0.1, 0.02)


def judge(law, truth, total, prefix=""):
    """The error, coverage and score of a forecast whose outcome was ``truth``."""
    low, high = law.interval(0.95)
    miss = max(low - truth, truth - high, 0)
    return {
        f"{prefix}error": abs(law.mean() - truth) / total,
        f"{prefix}coverage": float(miss == 0),
        f"{prefix}score": (high - low + 40 * miss) / total,
    }


def show(title, runs, by):
    """Print the mean errors, coverages and scores of each group of runs."""
    table = runs.groupby(by, sort=False).mean(numeric_only=True).filter(regex="error|cover|score")
    print(f"\n### {title}\n\n| | {' | '.join(table)} |\n|{'---|' * (table.shape[1] + 1)}")
    for name, means in table.iterrows():
        cells = (f"{x:.2f}" if "score" in column else f"{x:.1%}" for column, x in means.items())
        label = ", ".join(map(str, name)) if isinstance(name, tuple) else name
        print(f"| {label} | {' | '.join(cells)} |")


def files(args, *patterns):
    """The files of the ``--data`` folder that match, if it is given."""
    return [path for p in patterns for path in sorted(args.data.glob(p))] if args.data else []
