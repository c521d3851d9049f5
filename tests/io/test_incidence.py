import io

import numpy as np
import pandas as pd
import pytest

import lepage as lp

CELLS = np.random.default_rng(0).poisson(np.geomspace(0.2, 4, 12)[:, None], (12, 6))
TABLE = pd.DataFrame(CELLS).add_prefix("sp", axis=0).add_prefix("plot")
PRESENT = lp.Counts.from_incidence(CELLS)
INEXT = b"low,high\n20,9\n15,9\n7,2\n2,1\n1,\n1,\n"


def read(table, **options):
    return lp.read_counts(io.BytesIO(table.to_csv().encode()), **options)


@pytest.mark.parametrize("layout", [None, "samples-in-columns", "pooled-columns"])
def test_a_table_of_0_and_1_is_never_counts(layout):
    ones = TABLE.clip(upper=1)
    assert read(ones, layout=layout) == PRESENT == read(ones.where(ones > 0), layout=layout)


def test_presences_in_every_form():
    records = TABLE.clip(upper=1).stack().rename_axis(["species", "site"]).rename("count")
    assert read(TABLE.clip(upper=1).T) == read(TABLE > 0) == read(records) == PRESENT
    assert lp.fit_species(TABLE > 0).counts == PRESENT
    assert lp.read_counts(records[records > 0].reset_index()[["site", "species"]]) == PRESENT


def test_presences_without_names_ask_for_the_layout():
    with pytest.raises(ValueError, match="units-in-rows"):
        lp.read_counts(pd.DataFrame(CELLS > 0, columns=list("uvwxyz")))


@pytest.mark.parametrize("layout", [None, "samples-in-rows", "pooled-rows"])
def test_groups_of_rows_are_pooled(layout):
    groups = read(TABLE.T.assign(habitat=list("xxxyyz")), layout=layout, by="habitat")
    assert groups["x"] == lp.Counts.from_abundances(CELLS[:, :3].sum(axis=1))
    assert groups["z"] == lp.Counts.from_abundances(CELLS[:, 5])
    with pytest.raises(ValueError, match="`by=` groups rows"):
        read(TABLE.assign(phylum=list("ab") * 6), layout="samples-in-columns", by="phylum")


def test_a_frame_shows_its_layout_or_is_told_the_way_through():
    frame = pd.DataFrame(CELLS, [f"OTU_97.{i}" for i in range(12)], range(7001, 7007))
    assert lp.fit_species(frame)["n"].tolist() == CELLS.sum(axis=0).tolist()
    with pytest.raises(ValueError, match=r"`layout='samples-in-rows'`.*read_counts"):
        lp.diversity(frame.set_axis(list("abcdefghijkl")))


def test_a_table_of_counts_as_units_keeps_their_order():
    presences, pooled = read(TABLE.T, layout="units-in-rows"), read(TABLE, layout="pooled-columns")
    assert presences == PRESENT and pooled == lp.Counts.from_abundances(CELLS.sum(axis=1))
    np.testing.assert_array_equal(presences.blocks, CELLS[CELLS.any(axis=1)] > 0)
    np.testing.assert_array_equal(pooled.blocks, CELLS[CELLS.any(axis=1)])
    groups = read(TABLE.T.assign(habitat=list("xxxyyy")), layout="units-in-rows", by="habitat")
    assert groups["y"] == lp.Counts.from_incidence(CELLS[:, 3:])


def test_the_first_row_of_an_inext_file_is_no_species():
    with pytest.raises(ValueError, match="incidence-frequencies"):
        lp.read_counts(io.BytesIO(INEXT))
    samples = lp.read_counts(io.BytesIO(INEXT), "incidence-frequencies")
    assert samples["low"] == lp.Counts.from_incidence([15, 7, 2, 1, 1], 20)
    assert samples["high"] == lp.Counts.from_incidence([9, 2, 1], 9)
    with pytest.raises(ValueError, match="must be the number of units"):
        lp.read_counts(
            io.BytesIO(INEXT.replace(b"20,", b"3,")), "incidence-frequencies", column="low"
        )


def test_a_slip_in_a_table_of_presences_does_not_turn_it_into_counts():
    table = TABLE.clip(upper=1).astype(object)
    table.iloc[3, 0] = "yes?"
    with pytest.raises(ValueError, match="'yes\\?' is not a number"):
        read(table)


@pytest.mark.parametrize(("plots", "species"), [([1, 1, 2, 2], None), ([1, 2, 3, 4], "bird")])
def test_a_long_table_with_two_columns_of_counts_is_not_pooled(plots, species):
    labels = {"site": [*"aabb"], "plot": plots, "bird": [*"xyxy"]}
    table = pd.DataFrame(labels | {"adults": [3, 4, 5, 6], "young": [1, 0, 2, 3]})
    with pytest.raises(ValueError, match="name the `column=` of counts"):
        lp.read_counts(table, by="site", species=species)


def test_a_group_of_small_counts_is_pooled_as_the_others_are():
    cells = {"OTU1": [5, 2, 1, 1], "OTU2": [0, 3, 0, 1], "OTU3": [4, 1, 1, 1]}
    groups = lp.read_counts(pd.DataFrame({"group": [*"aabb"]} | cells), by="group")
    assert [(each.n, each.units) for each in groups.values()] == [(15, None), (5, None)]
