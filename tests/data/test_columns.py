"""Finding a column, and reading it as numbers."""

from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest

from lepage.data.columns import as_frame, find_column, holds_numbers, numbers


@pytest.mark.parametrize("kind", [dict, pd.DataFrame, pl.DataFrame])
def test_kinds_of_data(kind):
    frame = as_frame(kind({"y": [1, None, 3], "g": ["a", "b", None]}))
    np.testing.assert_array_equal(numbers(frame["y"]), [1, np.nan, 3])
    assert not holds_numbers(frame["g"])


def test_data_that_are_no_table():
    with pytest.raises(ValueError, match="equal length"):
        as_frame({"x": [1, 2], "y": [1]})
    with pytest.raises(ValueError, match="not str"):
        as_frame("prices.csv")


def test_lookup_forgives_case_and_padding_only_where_that_is_safe():
    frame = pd.DataFrame(columns=["Adj Close ", "x", "X", "Ab", "aB", 7])
    assert [find_column(frame, name) for name in ("adj close", "X", "7")] == ["Adj Close ", "X", 7]
    with pytest.raises(ValueError, match="did you mean 'Adj Close '"):
        find_column(frame, "AdjClose")
    with pytest.raises(ValueError, match="several columns"):
        find_column(frame, "ab")


def test_numbers_of_any_type():
    for cells, dtype in [([1, None], "Int64"), ([Decimal(1), None], object), (["1", "."], str)]:
        column = pd.Series(cells, dtype=dtype)
        assert holds_numbers(column)
        np.testing.assert_array_equal(numbers(column), [1, np.nan])
    assert not holds_numbers(pd.Series([1, 2], dtype="category"))


def test_a_slip_is_named_and_makes_no_categories():
    column = pd.Series(["1.5", "2,5", 3.5, "x"], pd.date_range("2024", periods=4), name="y")
    assert holds_numbers(column)
    with pytest.raises(ValueError, match=r"row 2024-01-02, column 'y': '2,5' \(and 1 more cell\)"):
        numbers(column)


def test_polars_types_are_kept():
    days = pd.date_range("2024", periods=3, tz="Asia/Tokyo")
    frame = as_frame(
        pl.DataFrame(
            {
                "dose": pl.Series(["10", "20", "30"], dtype=pl.Categorical),
                "size": pl.Series(["S", None, "L"], dtype=pl.Enum(["S", "M", "L"])),
                "day": list(days.to_pydatetime()),
            }
        )
    )
    assert not holds_numbers(frame["dose"])
    assert list(frame["size"].cat.codes) == [0, -1, 2]
    assert list(frame["day"].astype(str)) == list(days.astype(str))
