"""The files of particular programs, each told by its own signature."""

import io
import json
import re
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from scipy import sparse

from lepage.data.columns import listing, numbers
from lepage.io.count_words import plain
from lepage.models.species.samples import Samples, abundances, gather, parts_of
from lepage.numerics.extras import require

AIRR_COUNTS = ("duplicate_count", "umi_count", "consensus_count")
AIRR_CLONES = (["clone_id"], ["v_call", "j_call", "junction"], ["junction"], ["sequence"])
AIRR_FIELDS = {*AIRR_COUNTS, "clone_id", "cell_id", "v_call", "j_call", "junction", "productive"}
KRAKEN_WIDTHS = (6, 8)  # percentage, reads of the clade, ..., rank, the taxon's number and name
_LINEAGE = re.compile(r"__|;|^Unassigned$")


@dataclass(frozen=True)
class CountTable:
    """A table, and the arguments of ``read_counts`` as far as they are known."""

    frame: pd.DataFrame
    layout: str | None = None
    column: Hashable | None = None
    species: list[Hashable] = field(default_factory=list)
    by: list[Hashable] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def is_biom(data: bytes) -> bool:
    """Whether this is BIOM 2, which is HDF5, or BIOM 1, which is JSON."""
    return data.startswith(b"\x89HDF") or (b'"matrix_type"' in data and b'"shape"' in data)


def read_biom(data: bytes) -> Samples:
    """Each column of the matrix as a sample."""
    matrix, names, species = _biom(data)
    samples = parts_of(matrix, gather(abundances, _columns(matrix, names, species)))
    samples.notes = ("Read as a BIOM table.",)
    return samples


def biom_columns(data: bytes) -> Iterator[tuple[str, pd.Series]]:
    """Each sample's name, and its counts by species. The matrix stays sparse."""
    return _columns(*_biom(data))


def _biom(data: bytes) -> tuple[sparse.csc_array, list, list]:
    try:
        if data.startswith(b"\x89HDF"):
            biom = require("biom", "biom")
            with require("h5py", "biom").File(io.BytesIO(data)) as file:
                table = biom.Table.from_hdf5(file)
            matrix, names, species = table.matrix_data, table.ids(), table.ids("observation")
        else:
            record = json.loads(data)
            names, species = ([one["id"] for one in record[key]] for key in ("columns", "rows"))
            matrix = np.array(record["data"], float)
            if record["matrix_type"] == "sparse":
                *places, counts = matrix.reshape(-1, 3).T
                matrix = sparse.coo_array((counts, np.array(places, int)), record["shape"])
        matrix = sparse.csc_array(matrix, shape=(len(species), len(names)))
    except (KeyError, OSError, TypeError, ValueError) as error:
        raise ValueError(f"the file is not a BIOM table that can be read: {error}") from None
    return matrix, names, species


def _columns(matrix: sparse.csc_array, names: list, ids: list) -> Iterator[tuple[str, pd.Series]]:
    species, ends = pd.Index(ids), matrix.indptr
    cells = (slice(ends[j], ends[j + 1]) for j in range(len(names)))
    columns = (pd.Series(matrix.data[part], species[matrix.indices[part]]) for part in cells)
    return zip(map(str, names), columns, strict=True)


def recognise(table: CountTable) -> CountTable:
    """The table with what its signature says, wherever no option has said otherwise."""
    frame, names = table.frame, {plain(name): name for name in table.frame}
    in_rows = table.layout in (None, "samples-in-rows") and not (table.column or table.species)
    long = table.layout in (None, "abundances", "labels")
    width = next((names[key] for key in names if re.fullmatch(r"num_?(otu|asv)s", key)), None)
    if in_rows and width is not None and {"label", "group"} <= set(names):
        return _mothur(table, names["label"], names["group"], width)
    if in_rows and "index" in names and any(re.match(r"\w+(__|.*;)", str(name)) for name in frame):
        # QIIME 2's bar plots put the samples' metadata beside the lineages.
        kept = [names["index"], *(name for name in frame if _LINEAGE.search(str(name)))]
        others = frame.columns.difference(kept, sort=False)
        notes = [f"Not taken for counts: {listing(others)}."] if len(others) else []
        return CountTable(frame[kept], "samples-in-rows", notes=table.notes + notes)
    if {"name", "taxonomy_id", "taxonomy_lvl"} <= set(names):  # Bracken's, of one sample or many
        if "new_est_reads" in names and long:
            column = table.column or (None if table.layout == "labels" else names["new_est_reads"])
            return replace(table, column=column, species=table.species or [names["taxonomy_id"]])
        if table.layout is None and table.column is None:
            frame = frame.set_index(names["name"]).filter(regex="_num$")
            frame = frame.rename(columns=lambda name: name.removesuffix("_num")).reset_index()
            return replace(table, frame=frame, layout="samples-in-columns")
    if table.layout in (None, "abundances") and _is_kraken(frame):
        return _kraken(table)
    rearranged = "sequence_id" in names and len(AIRR_FIELDS & set(names)) > 1
    if long and (rearranged or {*AIRR_CLONES[1]} <= set(names)):
        return _airr(table, {key: name for key, name in names.items() if frame[name].count()})
    return table


def _is_kraken(frame: pd.DataFrame) -> bool:
    """Whether this is a report of Kraken, or one of Bracken's in that form."""
    if frame.shape[1] not in KRAKEN_WIDTHS or frame.columns[1] != "column2":
        return False
    return bool(frame.iloc[:, -3].astype(str).str.fullmatch(r"[-URDKPCOFGS]\d*").all())


def _kraken(table: CountTable) -> CountTable:
    """The species' reads, which include those of their strains."""
    frame = table.frame[table.frame.iloc[:, -3] == "S"]
    if frame.empty:
        raise ValueError("this Kraken report has no row of the rank S, for species")
    note = "Read as a Kraken report: reads that were not assigned to a species are not counted."
    species = table.species or [frame.columns[-2]]
    return CountTable(frame, "abundances", table.column or "column2", species, table.by, [note])


def _mothur(table: CountTable, label: Hashable, group: Hashable, width: Hashable) -> CountTable:
    """A shared file: a row for each group at each distance, with ``width`` cells of counts."""
    source, notes = table.frame, list(table.notes)
    cells = source.drop(columns=[label, group, width])
    unused = np.arange(cells.shape[1]) >= numbers(source[width])[:, None]
    frame = pd.DataFrame(np.where(unused, 0, cells.to_numpy()), cells.index, cells.columns)
    names, labels = source[group].astype(str), source[label].astype(str)
    if labels.nunique() > 1:
        names = (names + " at " + labels).rename(group)
        notes.append(f"Each group is a sample at each of the labels {listing(labels.unique())}.")
    return CountTable(pd.concat([names, frame], axis=1), "samples-in-rows", notes=notes)


def _airr(table: CountTable, filled: dict[str, Hashable]) -> CountTable:
    """A rearrangement file, where a clone may have several rows, and so may a cell."""
    frame, column, notes = table.frame, table.column, list(table.notes)
    clones = next((keys for keys in AIRR_CLONES if set(keys) <= set(filled)), [])
    species = table.species or [filled[key] for key in clones]
    samples = [filled[key] for key in ("repertoire_id", "sample_id") if key in filled]
    by = table.by or [name for name in samples if frame[name].nunique() > 1][:1]
    if not species and column is None:
        raise ValueError("name the `species=` column that tells the clones apart")
    if column is None and table.layout is None and "cell_id" in filled:
        # A cell's clone is the set of its chains' clones.
        chains = frame.dropna(subset=species, how="all")
        chain = chains.groupby(species, dropna=False).ngroup().rename("clone")
        cells = chain.groupby([chains[key] for key in (*by, filled["cell_id"])]).agg(frozenset)
        frame = pd.Series(pd.factorize(cells)[0], cells.index, name="clone").reset_index()
        notes.append(f"Counted {len(frame):,} cells, whose clones are told by {listing(species)}.")
        if left := table.frame[[*by, filled["cell_id"]]].drop_duplicates().shape[0] - len(frame):
            notes.append(f"Left out {left:,} of the cells, which have no clone or no name.")
        return CountTable(frame, "labels", None, ["clone"], by, notes)
    if column is None and table.layout != "labels":
        present = [filled[key] for key in AIRR_COUNTS if key in filled]
        if len(present) != 1:
            raise ValueError(
                f"the file has {listing(present) or 'no counts'}: name the `column=` to count, "
                "or give `layout='labels'` to count each row once"
            )
        column = present[0]
    return CountTable(frame, table.layout, column, species, by, notes)
