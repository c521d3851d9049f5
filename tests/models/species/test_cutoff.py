"""Samples and tables whose rare species were filtered out."""

import json

import numpy as np
import pandas as pd
import pytest

import lepage as lp

_rng = np.random.default_rng(0)
RAW = _rng.poisson(_rng.lognormal(-3, 2, (6000, 1)) * _rng.gamma(0.5, 2, (6000, 40)))
KEPT = {
    "in a tenth of the hosts": (RAW > 0).sum(axis=1) >= 4,
    "in two hosts": (RAW > 0).sum(axis=1) >= 2,
    "ten reads": RAW.sum(axis=1) >= 10,
}


def groups(table):
    frame = pd.DataFrame(table.T).add_prefix("otu").assign(group=["a", "b"] * 20)
    return lp.read_counts(frame, "pooled-rows", by="group")["a"]


READERS = {
    "presences": lp.Counts.from_incidence,
    "pooled": lp.Counts.from_units,
    "one host": lambda table: next(
        iter(lp.read_counts(pd.DataFrame(table).add_prefix("s"), "samples-in-columns").values())
    ),
    "one group": groups,
}


@pytest.mark.parametrize("read", READERS.values(), ids=READERS)
def test_a_filtered_table_is_refused_and_a_raw_one_is_not(read):
    assert lp.fit_species(read(RAW)).singletons
    for kept in KEPT.values():
        counts = read(RAW[kept])
        with pytest.raises(ValueError, match=r"filtered out.*singletons=True"):
            lp.fit_species(counts)
        assert lp.fit_species(counts, singletons=True).k == counts.k


def test_a_filtered_biom_table_is_compared_as_the_species_kept(tmp_path):
    table = RAW[KEPT["in two hosts"]]
    rows, columns = ([{"id": str(i)} for i in range(size)] for size in table.shape)
    record = {"matrix_type": "dense", "shape": table.shape, "rows": rows, "columns": columns}
    (path := tmp_path / "table.biom").write_text(json.dumps(record | {"data": table.tolist()}))
    found = lp.diversity(lp.read_counts(path), q=0, size=table[:, 0].sum())
    assert found.table()["estimate"].iloc[0] == pytest.approx(np.count_nonzero(table[:, 0]))
    assert "FILTERED" in found.notes[0] and "0 species are in fewer than 2 of 40" in found.notes[0]


def test_filtered_sequences_in_a_mapping_are_compared_as_the_species_kept():
    totals = RAW.sum(axis=1)
    found = lp.diversity({"raw": totals, "cut": totals[totals >= 10]}, q=0, size=100)
    assert found.table()["estimate"].notna().sum() == 2
    assert any(note.startswith("'cut': FILTERED") for note in found.notes)


def test_a_histogram_that_begins_at_ten_is_refused():
    totals = RAW[KEPT["ten reads"]].sum(axis=1)
    with pytest.raises(ValueError, match=f"fewer than 10 times, but {(totals < 19).sum()} were"):
        lp.fit_species(totals, singletons=False)
    half = np.random.default_rng(0).binomial(totals, 0.5)
    assert "FILTERED" in lp.shared_species(half, totals - half).summary()


def test_singletons_dropped_from_a_table_differ_from_those_dropped_from_each_cell():
    table = RAW[RAW.sum(axis=1) > 1]
    with pytest.raises(ValueError, match="filtered out"):
        lp.fit_species(lp.Counts.from_incidence(table))
    assert not lp.fit_species(lp.Counts.from_units(table)).singletons
    assert "once in the whole table" in lp.fit_species(READERS["one host"](table)).summary()
    denoised = RAW * (RAW > 2)
    fit = lp.fit_species(lp.Counts.from_incidence(denoised[:, :20]))
    low, high = fit.new_species(20).interval()
    assert low <= denoised.any(axis=1).sum() - fit.k <= high


@pytest.mark.parametrize("least", [5, 20, 300])
def test_a_community_that_was_seen_whole_is_not_taken_for_filtered(least):
    rng = np.random.default_rng(least)
    rates = least * (1 + rng.pareto(1.0, 5000))  # the rates begin abruptly, but the counts cannot
    assert lp.fit_species(rng.poisson(rates)).singletons
    present = rng.binomial(1000, -np.expm1(-rates / 1000))
    assert lp.fit_species(lp.Counts.from_incidence(present, 1000)).coverage() > 0.999
