"""Back-tests on clumped samples: forecast a text or a table from its first half or tenth.

The texts are ``texts/*.txt``, and the tables ``tables/*.csv``, with a named unit in each row. Each
is read forwards, backwards and from its middle. Tables are also shuffled, which tests the forecast
from incidence data with no order in it.
"""

import gzip
import re

import numpy as np
import pandas as pd
from harness import heading, options, row
from species_trials import files, judge, show

import lepage as lp

SHARES = (0.5, 0.1)
SHUFFLES = 6
FEWEST = 3  # units in a part
TIMES = 5


def orders(rows):
    return rows, rows[::-1], np.roll(rows, len(rows) // 2, axis=0)


def trial(part, whole, clumping=True):
    m = whole.n - part.n
    fit, new = lp.fit_species(part, clumping=clumping), whole.k - part.k
    plain = judge(lp.fit_species(part, clumping=False).new_species(m), new, whole.k)
    often = whole.species[whole.frequency >= TIMES].sum()
    return judge(fit.new_species(m), new, whole.k) | {
        "coverage without clumping": plain["coverage"],
        "Chao error": abs(part.chao1(m) / whole.k - 1),
        f"{TIMES} times: coverage": judge(fit.species_seen(m, TIMES), often, whole.k)["coverage"],
    }


def trials(kind, rows, read, clumping=True):
    whole = read(rows)
    for share in SHARES:
        part = read(rows[: max(round(share * len(rows)), FEWEST)])
        yield {"kind": kind, "share": share} | trial(part, whole, clumping)


def main():
    args = options()
    rng, runs = np.random.default_rng(args.seed), []
    for path in files(args, "texts/*.txt", "files/*.txt.gz"):
        text = (gzip.open if path.suffix == ".gz" else open)(path, "rt").read()
        for words in orders(np.array(re.findall(r"\S+", text), object)):
            runs += trials("texts", words, lambda part: lp.Counts.from_text(" ".join(part)))
    for path in files(args, "tables/*.csv", "files/vegan_*.csv"):
        table = pd.read_csv(path, index_col=0).to_numpy()
        for rows in orders(table):
            runs += trials("presences", rows, lambda part: lp.Counts.from_incidence(part.T))
            if table.max() > 20:  # not classes of cover
                runs += trials("pooled counts", rows, lambda part: lp.Counts.from_units(part.T))
        for _ in range(SHUFFLES):
            rows = rng.permutation(table)
            runs += trials("shuffled", rows, lambda part: lp.Counts.from_incidence(part.T), False)
    if not runs:
        return
    runs = pd.DataFrame(runs)
    show("By kind and share", runs, ["kind", "share"])
    heading("Species: clumped samples")
    for kind, means in (100 * runs.groupby("kind").mean()).iterrows():
        plain = f"{means['coverage without clumping']:.0f} as independent draws"
        row(f"Coverage, {kind}, %", "", plain, means["coverage"], at_least=90)


if __name__ == "__main__":
    main()
