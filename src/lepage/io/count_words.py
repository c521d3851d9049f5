"""What the headings and row names of a table of counts say about its layout.

The patterns match whole headings, as ``plain`` spells them.
"""

import re
from collections.abc import Iterable, Sequence
from itertools import islice

from lepage.data.columns import fold

EXAMINED = 200  # names on each side of a table

_KINDS = (
    r"species|spp?|taxon|taxa|taxonomy|lineage|z?otus?|asvs?|features?|observation|genes?|clones?"
    r"|clonotypes?|sequences?|barcodes?|words?|types?|terms?|lemma|tokens?|scientific_?name"
)
_PLACES = (
    r"samples?|sites?|plots?|stations?|quadrats?|transects?|library|repertoire|subject|location"
)

SPECIES = re.compile(rf"({_KINDS})(_?(id|name|code))?")
SAMPLE = re.compile(rf"({_PLACES}|group)(_?(id|name|code))?")
COUNT = re.compile(
    r"counts?|abundances?|freq(uency)?|reads?|individuals|number|n|(read|clone)_?count"
)
# The two columns of a histogram: how often, and how many species.
TIMES = re.compile(rf"{COUNT.pattern}|[rjkm]|times(_seen)?|occurrences|multiplicity|size|var1")
TALLY = re.compile(rf"((n|no|num|number)_?(of_)?)?({_KINDS}|molecules)(_count)?|[fn]_?[rjk]|f|vm")
AMOUNT = re.compile(r"(grand_|row_)?totals?|sum|percent(age)?|proportion|fraction")
DESCRIPTION = re.compile(
    rf"{AMOUNT.pattern}|richness|year|month|day|lat(itude)?|lon(g|gitude)?|elevation"
    r"|num_?otus|confidence|length|rank"
)
NAMELESS = re.compile(r"column\d+")  # as read_table calls a column without a heading
_IDENTIFIER = re.compile(r"(.*_)?id|taxid|index|name|code|label")

# Names of single species and samples: OTU_12, a hash, DNA or Genus epithet; site 3.
_A_SPECIES = re.compile(
    rf"(?i:({_KINDS}|denovo)[\W_]*\d[\d._]*)|[0-9a-f]{{32}}|[ACGT]{{20,}}"
    r"|[A-Z][a-z]+[ ._][a-z]{2,}.*|[dk]__.*"
)
_A_SAMPLE = re.compile(rf"(?i:(.*[\W_])?({_PLACES})([\W\d_].*)?)|[SED]R[RS]\d+")


def plain(heading: object) -> str:
    """A heading in lower case, with underscores between its words."""
    return re.sub(r"\W+", "_", fold(heading)).strip("_")


def is_identifier(heading: str) -> bool:
    """Whether a column with this plain heading names its rows, even if it holds numbers."""
    return any(pattern.fullmatch(heading) for pattern in (_IDENTIFIER, SPECIES, SAMPLE))


def _lean(names: Iterable[object]) -> float:
    """From −1, if all the names look like samples', to 1, if all look like species'."""
    texts = [str(name) for name in islice(names, EXAMINED)]
    votes = (
        -1 if _A_SAMPLE.fullmatch(text) else bool(_A_SPECIES.fullmatch(text)) for text in texts
    )
    return sum(votes) / max(len(texts), 1)


def orientation(
    headings: Sequence[object], rows: Iterable[object], columns: Iterable[object]
) -> str | None:
    """The layout of a table of species against samples, if its names tell it.

    ``headings`` are those of the columns that hold no counts.
    """
    lean = _lean(rows) - _lean(columns)
    for pattern, sign in ((SPECIES, 1), (SAMPLE, -1)):
        lean += sign * any(pattern.fullmatch(plain(heading)) for heading in headings)
    if abs(lean) < 0.6:
        return None
    return "samples-in-columns" if lean > 0 else "samples-in-rows"
