"""Results as strict JSON and as CSV, and files that are written whole or not at all."""

import datetime
import json
import math
import os
import re
import secrets
import tempfile
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from lepage.data.columns import show_time

JSON_FORMAT = 1
_CONTROL = re.compile(r"[\0-\x08\x0b-\x1f\x7f-\x9f]")


def to_json(record: Mapping[str, Any]) -> str:
    """One strict JSON object: NaN is null, and infinities are the strings "inf" and "-inf"."""
    return json.dumps(_plain({"format": JSON_FORMAT, **record}), indent=2, allow_nan=False)


def _plain(value: Any) -> Any:
    if isinstance(value, pd.DataFrame):
        value = value.reset_index(allow_duplicates=True).to_dict("records")
    if isinstance(value, Mapping | pd.Series):
        return {_key(key): _plain(item) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic | pd.Index):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if value is None or pd.isna(value) is True:
        return None
    if isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    return _key(value)


def _key(value: object) -> str:
    return show_time(value) if isinstance(value, datetime.date) else str(value)


def to_csv(table: pd.DataFrame, printed: bool = False) -> str:
    """CSV in which text that a spreadsheet would run as a formula has a leading apostrophe.

    If it is to be ``printed``, the characters that a terminal would obey are spelt out.
    """
    table = table.rename_axis([name or "name" for name in table.index.names])
    table = table.reset_index(allow_duplicates=True).rename(columns=_as_text)
    for position, dtype in enumerate(table.dtypes):
        if dtype.kind == "O":
            table.isetitem(position, table.iloc[:, position].astype(object).map(_as_text))
    text = table.to_csv(index=False, lineterminator="\n")
    return _CONTROL.sub(lambda found: repr(found[0])[1:-1], text) if printed else text


def _as_text(cell: object) -> object:
    is_formula = isinstance(cell, str) and re.match(
        r"[=@\t\r]|[-+](?![\d.,' ]*([eE][-+]?\d+)?%?$)", cell
    )
    return f"'{cell}" if is_formula else cell


def check_outputs(outputs: Iterable[Path], inputs: Iterable[str | Path] = ()) -> None:
    """Refuse, before any work, a path that cannot be written or that is an input."""
    paths = [os.path.expanduser(path) for path in inputs]  # as the reader takes them
    read = [os.fstat(0) if p == "-" else os.stat(p) for p in paths if p == "-" or os.path.exists(p)]
    seen = set()
    for path in outputs:
        try:
            if _is_stream(path):
                continue
            if str(path) == "-":
                raise ValueError("only a CSV table can go to standard output; give a file's name")
            if path.is_dir():
                raise ValueError(f"cannot write {path}: it is a folder")
            if path.exists() and any(os.path.samestat(path.stat(), stat) for stat in read):
                raise ValueError(f"cannot write {path}: it is the input")
            if path.exists() and not os.access(path, os.W_OK):
                raise ValueError(f"cannot write {path}: it is read-only")
            if (target := path.resolve()) in seen:
                raise ValueError(f"cannot write {path}: two outputs have that name")
            seen.add(target)
            tempfile.TemporaryFile(dir=target.parent).close()
        except OSError as error:
            raise ValueError(f"cannot write {path}: {error.strerror}") from None


def _is_stream(path: Path) -> bool:
    """A device or pipe, such as /dev/null, which is written into and never replaced."""
    return path.is_char_device() or path.is_fifo()


def write_whole(path: Path, write: Callable[[Path], object]) -> None:
    """Have ``write`` fill a draft beside ``path``, which replaces ``path`` once it is complete."""
    target = path.resolve()
    draft = target.with_name(f".lepage-{secrets.token_hex(6)}{path.suffix}")
    try:
        if _is_stream(path):
            write(path)
            return
        try:
            write(draft)
            if target.exists():
                draft.chmod(target.stat().st_mode)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise ValueError(f"cannot write {path}: {error.strerror or error}") from None
