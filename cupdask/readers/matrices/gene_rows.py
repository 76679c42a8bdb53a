"""From the genes, probes or transcripts of a matrix to one column for each gene."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cupdask.errors import InputError, some_of
from cupdask.readers.genome.gene_names import ENSEMBL_GENE, GeneNames, gene_names, named_rows, plain_name, sole_meanings
from cupdask.readers.matrices.array_layouts import geo_tables, is_geo
from cupdask.readers.matrices.gene_columns import SYMBOL_COLUMNS, TRANSCRIPT, is_gene
from cupdask.readers.matrices.matrix import FEWEST_TO_JUDGE_REPEATS, Matrix, merged_values
from cupdask.readers.text.header import first_position, score_by_names, without_trailing_blanks
from cupdask.readers.text.table import Table, open_table

# Two names in one cell: RSEM's --append-names writes ENSG00000146648.18_EGFR, and DepMap "EGFR (1956)".
_TWO_NAMES = re.compile(r"(?>(ENS[GT]\d{11}[.\d]*(?:_\d+(?=_|$))?(?:_PAR_Y)?))_(.+)|(\S+) \((\d+|ENSG\d{11})\)")
_PROBE = re.compile(r".*_AT$|ILMN_\d|A_\d\d_P")
_LARGEST_LOGARITHM = 25
_FEWEST_TO_JUDGE_SCALE = 1000
_MOST_REPEATED_SHARE = 0.9

_COLUMNS = {
    "id": (
        *("id", "idref", "probeid", "probesetid", "probe", "txname", "txid", "targetid", "transcriptid"),
        *("transcript", "transcriptstableid", "ensembltranscriptid"),
    ),
    "gene": (*SYMBOL_COLUMNS, "gene", "geneid", "genestableid", "ensemblgeneid", "entrezgeneid", "entrezid"),
}


@dataclass(frozen=True)
class _Plan:
    """How one list of ids becomes genes. Gene g is made of the ids at `order[starts[g]:starts[g + 1]]`.

    `by_map` says that --id-map names the genes, and `by_transcript` that the ids are transcripts, which add up.
    `advice` is for the user. `stacked` are the repeated ids if nearly all are, as when samples lie one below another.
    """

    ids: tuple[str, ...]
    genes: tuple[str, ...]
    order: np.ndarray
    starts: np.ndarray
    by_map: bool
    by_transcript: bool
    advice: str
    stacked: list[str]


class GeneRows:
    """The step that names and merges the genes of one file after another. `remarks` are about the latest.

    `is_change` says that the values are changes in copy number, and not levels of expression.
    """

    def __init__(
        self, symbols: Mapping[str, str], id_map: Mapping[str, str] | None = None, is_change: bool = False
    ) -> None:
        self._is_change = is_change
        self._symbols = symbols
        self._id_map = id_map or {}
        self._latest: _Plan | None = None
        self.remarks: list[str] = []

    def __contains__(self, name: object) -> bool:
        """Say whether the gene table or the id map has a name."""
        return name in self._symbols or name in self._id_map

    def named(self, slabs: Iterable[Matrix], path: str) -> Iterator[Matrix]:
        """Give slabs a column for each gene. Its transcripts' levels add up; other repeats go by `merged_values`."""
        first, sums, n_lost = None, None, {}
        for slab in slabs:
            plan = self._plan(slab.features, first)
            first = first or plan
            if not slab.of_transcripts and plan.stacked:
                raise InputError(
                    f"{path} lists nearly every gene more than once, such as {some_of(plan.stacked, 2)}, as if several "
                    "samples lay one below another. Give each gene once, or add a column 'sample_id'."
                )
            n_lost[plan.ids[0], len(plan.ids)] = len(plan.ids) - len(plan.order)
            if not plan.genes:
                continue
            if self._is_change or not (first.by_transcript or slab.of_transcripts):
                yield _merged(slab, plan, self._is_change)
                continue
            if sums and sums.samples != slab.samples:
                yield sums
                sums = None
            sums = _added(sums, _sums(slab, plan, path))
        if sums:
            yield sums
        self.remarks = [first.advice] if first and first.advice else []
        if lost := sum(n_lost.values()):
            cause = "have no single gene in --id-map" if first and first.by_map else "are dates that two genes share"
            self.remarks.append(f"left out {lost:,} names that {cause}")

    def _plan(self, ids: tuple[str, ...], first: _Plan | None) -> _Plan:
        if self._latest and self._latest.ids == ids:
            return self._latest
        cells = [_with_bar(name) if "_" in name or "(" in name else name for name in ids]
        plain = [plain_name(name.partition("|")[0]) for name in (cells if self._id_map else _spread_sample(cells))]
        # Arrays of every design share Affymetrix's controls.
        by_map = first.by_map if first else any(name in self._id_map and name[:4] != "AFFX" for name in plain)
        stated = [self._id_map.get(name, "") for name in plain] if by_map else cells
        names = np.array(gene_names(stated, self._symbols), object)
        kept = np.flatnonzero(names != "")
        codes, genes = pd.factorize(names[kept])
        order = np.argsort(codes, kind="stable")
        starts = np.flatnonzero(np.diff(codes[order], prepend=-1))
        by_transcript = _mostly(TRANSCRIPT, plain) and not _mostly(TRANSCRIPT, genes)
        stacked = _stacked(ids) if len(genes) < len(kept) else []
        self._latest = _Plan(ids, tuple(genes), kept[order], starts, by_map, by_transcript, _advice(genes), stacked)
        return self._latest


def _with_bar(name: str) -> str:
    """Write a cell of two names as TCGA does: EGFR|1956."""
    both = _TWO_NAMES.fullmatch(name)
    return "|".join(filter(None, both.groups())) if both else name


def _stacked(ids: tuple[str, ...]) -> list[str]:
    counts = Counter(ids)
    repeated = [name for name, count in counts.items() if count > 1]
    return repeated if len(repeated) >= max(FEWEST_TO_JUDGE_REPEATS, _MOST_REPEATED_SHARE * len(counts)) else []


def _merged(slab: Matrix, plan: _Plan, is_change: bool) -> Matrix:
    if len(plan.genes) == len(plan.ids):
        return Matrix(slab.samples, plan.genes, slab.values)
    values = slab.values[:, plan.order]
    merged = np.fmax.reduceat(values, plan.starts, axis=1)
    if is_change:
        merged = merged_values(np.fmin.reduceat(values, plan.starts, axis=1), merged, is_change)
    return Matrix(slab.samples, plan.genes, merged)


def _spread_sample(names: Iterable[str]) -> list[str]:
    """Enough of the names, evenly spread, to tell what kind they are."""
    every = list(names)
    return every[:: len(every) // 500 + 1]


def _mostly(pattern: re.Pattern[str], names: Iterable[str]) -> bool:
    some = _spread_sample(names)
    return 2 * sum(pattern.match(name) is not None for name in some) > len(some)


def _advice(genes: Iterable[str]) -> str:
    if _mostly(TRANSCRIPT, genes) or _mostly(_PROBE, genes):
        return "rows are probes or transcripts, which a matching --id-map would turn into genes"
    if _mostly(ENSEMBL_GENE, genes) or _mostly(re.compile(r"\d+$"), genes):
        return "genes are named by id, which --gene-table would turn into symbols"
    return ""


def _sums(slab: Matrix, plan: _Plan, path: str) -> Matrix:
    values = slab.values[:, plan.order]
    largest = np.fmax.reduce(values, axis=None)
    has_sums = len(plan.genes) < len(plan.order)
    if has_sums and len(plan.order) >= _FEWEST_TO_JUDGE_SCALE and 0 < largest < _LARGEST_LOGARITHM:
        raise InputError(
            f"{path} has no value above {largest:.3g}, so its transcripts look like logarithms, which do not add up "
            "to genes. Give counts or TPM, or a table of genes."
        )
    sums = np.add.reduceat(np.nan_to_num(values), plan.starts, axis=1)
    sums[np.logical_and.reduceat(np.isnan(values), plan.starts, axis=1)] = np.nan
    return Matrix(slab.samples, plan.genes, sums)


def _added(first: Matrix | None, second: Matrix) -> Matrix:
    if first is None:
        return second
    both = pd.concat(pd.DataFrame(one.values.T, one.features) for one in (first, second))
    sums = both.groupby(level=0, sort=False).sum(min_count=1)
    return Matrix(first.samples, tuple(sums.index), sums.to_numpy().T)


def read_id_map(path: str) -> GeneNames:
    """Read a table of ids and genes, or a GEO platform. An id of several genes stands for none."""
    if is_geo(path):
        pairs = [pair for _, _, table in geo_tables(path, ("platform",)) for pair in _pairs(table)]
    else:
        with open_table(path, score_by_names(_COLUMNS)) as table:
            pairs = _pairs(table)
    genes = sole_meanings((plain_name(name), gene) for name, gene in pairs if name and is_gene(gene))
    if not any(genes.values()):
        raise InputError(f"{path} maps no id to a gene. Give two columns: the probe or transcript, and its gene.")
    return GeneNames.of({name: gene for name, gene in genes.items() if gene})


def _pairs(table: Table) -> list[tuple[str, ...]]:
    header = table.names if table.has_header else ()
    name, gene = first_position(header, _COLUMNS["id"]), first_position(header, _COLUMNS["gene"])
    if gene is None and len(table.names) == 2:
        gene = 0 if name == 1 else 1
    if not header and _is_tx2gene(table.first_rows()):
        name, gene = 0, 2
    if gene is None or len(table.names) < 2:
        raise InputError(f"{table.path} has the columns {some_of(table.names, 6)}. A map needs two: 'id' and 'gene'.")
    if name is None:
        name = 1 if gene == 0 else 0
    return list(named_rows(table, [name, gene]))


def _is_tx2gene(rows: list[list[str]]) -> bool:
    """nf-core/rnaseq's map has no header: a transcript, its gene's id, and the gene's symbol or else that id again."""
    if any(len(without_trailing_blanks(row)) != 3 for row in rows):
        return False
    return all(gene == symbol or (TRANSCRIPT.match(tx) and ENSEMBL_GENE.match(gene)) for tx, gene, symbol, *_ in rows)
