"""Counts of species from files: tables in the layouts of the field, and plain text."""

import io
import re
from codecs import BOM_UTF8, BOM_UTF16
from collections import Counter
from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from lepage.data.columns import as_frame, fold, holds_numbers
from lepage.io import count_words as words
from lepage.io.count_formats import is_biom, read_biom
from lepage.io.count_tables import LAYOUTS, from_table
from lepage.io.sources import WORKBOOK_SIGNATURES, Source, decode, read_bytes, source_name
from lepage.io.tables import read_table
from lepage.models.species.samples import Samples, as_samples
from lepage.numerics.checks import check_choice
from lepage.partitions.counts import Counts

HEAD = 50_000  # bytes that tell prose from a table
COMMENT = re.compile(rb"#.*\s")  # or a banner or QIIME's header, but not a hashtag


def read_counts(
    source: Source | pd.DataFrame,
    layout: str | None = None,
    *,
    column: Hashable | None = None,
    species: Hashable | None = None,
    by: Any = None,
    **reading: Any,
) -> Counts | Samples:
    """Read one sample of species, or many, from a file or a data frame.

    Parameters
    ----------
    source
        Anything that ``read_table`` takes, or a data frame. BIOM, QIIME, mothur, Kraken,
        Bracken, vegan, iNEXT, preseq and AIRR files are recognised.
    layout
        Needed only if the file does not show it: ``"abundances"`` (a count for each species),
        ``"frequencies"`` (rows of r and f_r), ``"labels"`` (a row for each draw), ``"text"``
        (each word is a draw), ``"samples-in-rows"`` or ``"samples-in-columns"``. Plots or other
        units make one sample: of presences with ``"units-in-rows"`` or ``"units-in-columns"``,
        and of draws with ``"pooled-rows"`` or ``"pooled-columns"``. In ``"incidence-frequencies"``
        a column holds the number of units, and then those in which each species was found.
    column
        The column of counts, if there are several.
    species
        The column that names the species. Rows of the same species are added up.
    by
        The column, or list of columns, that names each row's sample.
    reading
        The options of ``read_table``.

    Returns
    -------
    ``Counts`` for one sample. For many, a dict of them by name, in which a faulty sample holds its
    ``ValueError``. ``fit_species`` takes either, and their ``notes`` say how the file was read.
    """
    if layout is not None:
        check_choice("layout", layout, (*LAYOUTS, "text"))
    if hasattr(source, "columns"):
        return from_table(as_frame(source), layout, column, species, by)
    data, name = read_bytes(source), source_name(source)
    if is_biom(data) and layout != "text":
        if species or by or layout not in (None, "samples-in-columns"):
            raise ValueError("a BIOM table has one layout, in which `column=` chooses a sample")
        samples = read_biom(data)
        if column is None:
            return samples
        return as_samples(samples[check_choice("column", column, list(map(str, samples)))])
    given = {option for option, value in reading.items() if value not in (None, ())} - {"encoding"}
    tabular = layout or given or column or species or by or re.search(r"\.[ct]sv(\.gz)?$", name)
    lines = _first_lines(data)
    if layout == "text" or (not tabular and _is_prose(lines)):
        counts = Counts.from_text(decode(data, reading.get("encoding")))
        return replace(counts, notes=("Read as text: each word is a draw, whatever its case.",))
    named = {fold(name) for name in np.ravel([species]).tolist() + np.ravel([by]).tolist() if name}
    reading.setdefault(
        "labels", lambda name: fold(name) in named or words.is_identifier(words.plain(name))
    )
    frame = read_table(io.BytesIO(data), **reading)
    if not lines and len(data) <= HEAD:
        raise ValueError(f"{name} has no rows of values, only lines that start with #")
    if "header" not in given and _lost_first_label(frame):
        reading["header"] = 0
        frame = read_table(io.BytesIO(data), **reading)
        frame.attrs["notes"] += ("The first row is read as a draw; `header=1` skips it.",)
    return from_table(frame, layout, column, species, by)


def _first_lines(data: bytes) -> list[bytes]:
    """The first lines that are neither blank nor comments."""
    # Only spaces, digits and punctuation matter here, which the encodings share with ASCII.
    head = data[:HEAD].replace(b"\0", b"").lstrip(BOM_UTF8 + BOM_UTF16)
    lines = [line for line in map(bytes.strip, head.splitlines()) if line]
    return [line for line in lines if not COMMENT.match(line)]


def _is_prose(lines: list[bytes]) -> bool:
    """Whether these are sentences: many words a line, few numbers, and no regular columns."""
    head = b"\n".join(lines)
    if head.startswith((*WORKBOOK_SIGNATURES, b"PAR1")) or all(b"\t" in line for line in lines):
        return False
    tokens = re.findall(rb"[^\s,;]+", head)
    numeric = sum(not token.strip(b'0123456789."') for token in tokens)
    if len(head.split()) <= 3 * len(lines) or 10 * numeric > len(tokens):
        return False
    for separator in b"\t,;":
        usual, times = Counter(line.count(separator) for line in lines).most_common(1)[0]
        if usual and times > max(0.9 * len(lines), 2):
            return False
    return len(set(lines)) > 0.7 * len(lines)  # a list of long names repeats them


def _lost_first_label(frame: pd.DataFrame) -> bool:
    """Whether the heading of a lone column of labels is more likely the first of them."""
    if frame.shape[1] > 1 or holds_numbers(frame.iloc[:, 0]):
        return False
    heading = words.plain(frame.columns[0])
    return heading not in ("column1", "x", "labels") and not words.is_identifier(heading)
