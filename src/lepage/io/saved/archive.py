"""A record of plain values, arrays and tables as one file, which holds no code.

The file is a zip archive. Its member ``fit.json`` has the record, and each array of numbers is a
member of its own, as little-endian bytes. The archive's checksums show any damage.
"""

import datetime
import io
import json
import os
import zipfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from lepage import __version__
from lepage.data.storage import load_value, store_value
from lepage.io.outputs import check_outputs, write_whole
from lepage.io.sources import Source, read_bytes, source_name

FORMAT = 1  # raised only by a change that earlier versions would misread
RECORD = "fit.json"
MAX_GROWTH = 100  # members are written unpacked, but a tool may have packed them since
_TYPES = {"f": "<f8", "i": "<i8", "u": "<i8", "b": "|b1"}


def write_archive(path: str | os.PathLike[str], record: Mapping[str, Any]) -> None:
    """Write the whole file, or leave the path as it was."""
    arrays: list[bytes] = []
    content = {"format": FORMAT, "lepage": __version__, "fit": _pack(record, arrays)}
    members = {RECORD: json.dumps(content, allow_nan=False).encode()}
    members |= {f"arrays/{place}": data for place, data in enumerate(arrays)}

    def write(draft: Path) -> None:
        with zipfile.ZipFile(draft, "w") as archive:
            for name, data in members.items():
                archive.writestr(zipfile.ZipInfo(name), data)  # no date: equal fits, equal files

    check_outputs([target := Path(path).expanduser()])
    write_whole(target, write)


def read_archive(source: Source) -> Any:
    """The record that ``write_archive`` was given."""
    data, name = read_bytes(source), source_name(source)
    if not (data.startswith(b"PK") and RECORD.encode() in data):
        raise ValueError(f"{name} is not a fit that lepage has saved")
    try:
        archive = zipfile.ZipFile(io.BytesIO(data))
        if sum(member.file_size for member in archive.infolist()) > MAX_GROWTH * len(data):
            raise ValueError("it would unpack to far more than a fit does")
        content = json.loads(archive.read(RECORD))
        if content["format"] <= FORMAT:
            return _unpack(content["fit"], archive)
    except Exception as error:  # zipfile alone has six kinds
        raise damaged(source, error) from None
    raise ValueError(
        f"{name} was saved by a newer lepage ({str(content.get('lepage'))[:20]}), in format "
        f"{content['format']}; this one reads up to format {FORMAT}, so upgrade it"
    )


def damaged(source: Source, error: Exception) -> ValueError:
    """The error for a file that is a saved fit, but not a whole one."""
    cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error)[:200]
    return ValueError(f"the saved fit in {source_name(source)} is damaged: {cause}")


def _pack(value: Any, arrays: list[bytes]) -> Any:
    """JSON data. Whatever JSON lacks, mappings included, is a mapping from its kind."""

    def tagged(kind: str, *parts: Any) -> dict[str, Any]:
        return {kind: [_pack(part, arrays) for part in parts]}

    match value:
        case np.ndarray() if value.dtype.kind in _TYPES:
            arrays.append(value.astype(kind := _TYPES[value.dtype.kind]).tobytes())
            return tagged("numbers", len(arrays) - 1, kind, list(value.shape))
        case np.ndarray() | list():
            return [_pack(item, arrays) for item in value]
        case tuple():
            return tagged("items", *value)
        case Mapping() if all(isinstance(key, str) for key in value):
            return {"record": {key: _pack(item, arrays) for key, item in value.items()}}
        case Mapping():
            return tagged("pairs", *map(list, value.items()))
        case pd.DataFrame():
            columns = [column.to_numpy() for _, column in value.items()]
            return tagged("table", value.index, value.columns, columns)
        case pd.Series():
            return tagged("series", value.index, value.name, value.to_numpy())
        case pd.MultiIndex():
            return tagged("levels", *map(value.get_level_values, range(value.nlevels)))
        case pd.RangeIndex():
            return tagged("range", value.name, value.start, value.stop, value.step)
        case pd.DatetimeIndex() | pd.TimedeltaIndex() | pd.PeriodIndex():
            ticks = value.asi8  # type: ignore[attr-defined]
            return tagged("times", value.name, _type_name(value.dtype), value.freqstr, ticks)
        case pd.Index():
            return tagged("labels", value.name, value.to_numpy())
        case None | str() | int() | float() | np.number() | np.bool_():
            return store_value(value)
        case pd.Timestamp() | pd.Timedelta():
            return store_value(value)
    return str(value)  # a row's label of some rare type, which is only ever shown


def _unpack(data: Any, archive: zipfile.ZipFile) -> Any:
    if isinstance(data, list):
        return [_unpack(item, archive) for item in data]
    if not isinstance(data, dict):
        return data
    ((kind, parts),) = data.items()
    if kind == "record":
        return {key: _unpack(item, archive) for key, item in parts.items()}
    match kind, _unpack(parts, archive):
        case "numbers", [place, dtype, shape] if dtype in _TYPES.values():
            return np.frombuffer(archive.read(f"arrays/{place}"), dtype).reshape(shape).copy()
        case "items", items:
            return tuple(items)
        case "pairs", pairs:
            return dict(pairs)
        case "table", [index, names, columns]:
            return pd.DataFrame(dict(enumerate(columns)), index).set_axis(names, axis=1)
        case "series", [index, name, values]:
            return pd.Series(values, index, name=name)
        case "levels", levels:
            return pd.MultiIndex.from_arrays(levels)
        case "range", [name, *ends]:
            return pd.RangeIndex(*ends, name=name)
        case "times", [name, dtype, freq, ticks]:
            return _times(pd.api.types.pandas_dtype(dtype), freq, ticks).rename(name)
        case "labels", [name, values]:
            return pd.Index(values, name=name, tupleize_cols=False)
    return load_value(data)


def _type_name(dtype: Any) -> str:
    """One that pandas can read back, as it cannot the names of dateutil's time zones."""
    with suppress(TypeError):
        pd.api.types.pandas_dtype(str(dtype))
        return str(dtype)
    if (offset := dtype.tz.utcoffset(None)) is None:
        raise ValueError(
            f"the fit cannot be saved, as its dates' time zone, {dtype.tz}, has no standard name; "
            "give them one, as in tz_convert('Europe/Paris')"
        )
    return str(pd.DatetimeTZDtype(dtype.unit, datetime.timezone(offset)))


def _times(dtype: Any, freq: str | None, ticks: Any) -> pd.Index:
    if isinstance(dtype, pd.PeriodDtype):
        return pd.PeriodIndex.from_ordinals(ticks, freq=freq)
    if dtype.kind == "m":
        return pd.TimedeltaIndex(ticks.view(dtype), freq=freq)
    return pd.DatetimeIndex(ticks, dtype=dtype, freq=freq)
