"""Reading long and wide tables against pandas.read_csv, and the command's start-up."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from harness import cpu_seconds, duration, heading, options, process_seconds, row

import lepage as lp

ROWS = 10_000_000


def tables(rng):
    def normal():
        return rng.normal(size=ROWS).round(6)

    yield "1e7 rows of one number", pl.DataFrame({"y": normal()})
    yield "1e7 rows of three numbers", pl.DataFrame({name: normal() for name in "xzy"})
    minutes = np.arange(ROWS).astype("datetime64[m]").astype("datetime64[ms]")
    groups = pl.Series(["Köln", "New York", "Oslo"]).gather(rng.integers(3, size=ROWS))
    mixed = pl.DataFrame({"time": minutes, "city": groups, "y": normal()})
    yield "1e7 rows of a time, a label and a number", mixed
    counts = rng.poisson(0.3, (500, 50_000)).astype(np.int16)
    yield "500 rows of 50,000 counts", pl.from_numpy(counts, orient="row")


def compare(job, path):
    theirs = cpu_seconds(lambda _: pd.read_csv(path), repeats=2)
    ours = cpu_seconds(lambda _: lp.read_table(path), repeats=2)
    row(job, duration(ours), f"pandas.read_csv {duration(theirs)}", ours / theirs, at_most=1.5)


def main():
    heading("Files and the command")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.csv"
        for job, table in tables(np.random.default_rng(options().seed)):
            table.write_csv(path, datetime_format="%Y-%m-%d %H:%M")
            compare(f"Read {job}", path)
    seconds = process_seconds([sys.executable, "-m", "lepage", "--help"], repeats=5)
    row("`lepage --help`, in seconds", duration(seconds), "", seconds, at_most=0.3)


if __name__ == "__main__":
    main()
