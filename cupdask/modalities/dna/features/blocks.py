"""Blocks of DNA features: hot spots, genes, burden, kinds of change, spectra and fusions.

All but hot spots and fusions are the hidden genome's meta-features: they sum over every mutation, so that a variant
that training never saw still counts.
"""

from dataclasses import dataclass
from typing import ClassVar, Protocol

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from cupdask.cluster.executor import Executor
from cupdask.cohort.mutations import (
    CallFilter,
    Counted,
    allele_lengths,
    burden,
    count_calls,
    gene_columns,
    has_neighbour,
    substitution_classes,
)
from cupdask.cohort.selection import SampleBlock, Selection
from cupdask.evidence.columns import Column
from cupdask.evidence.flags import Flags
from cupdask.evidence.kinds import FUSIONS, ID83, MUTATIONS, SBS96
from cupdask.modalities.dna.assay import EXOME, Sequencing
from cupdask.numerics.arrays import BoolArray, FloatArray, IntArray
from cupdask.readers import vocabulary

_FLOOR = 3  # added to each total, so that the shares of two calls are not taken for a pattern


CALLS = "calls"  # the block that every sequenced tumour has
CONSEQUENCES = "consequences"  # the block of those whose calls are annotated

INDELS = ("1-base deletion", "2-4-base deletion", "longer deletion", "1-base insertion", "longer insertion")
CHANGES = (*vocabulary.SUBSTITUTIONS, *INDELS, "multi-base substitution")
ADJACENT = "adjacent substitutions"

_CHROMOSOMES = (*map(str, range(1, 23)), "X")
_BURDEN_KNOTS = 7


_MIN_TUMOURS = 4
_MAX_PAIRS = 80
_MAX_GENES = 80


@dataclass(frozen=True)
class Features:
    """One block's values for some samples."""

    values: csr_array | FloatArray  # (n_samples, n_columns); a dense one has NaN for what is unknown
    usable: BoolArray | bool = True  # false for a sample that has the evidence, but in no form that will do
    flags: Flags | None = None
    gaps: csr_array | None = None  # not 0 where sparse `values` are unknown
    estimated: BoolArray | bool = False  # true for a sample without the evidence, whose values came from another kind


class FeatureBlock(Protocol):
    """Some columns that are made from one kind of evidence. A column with a gene is unknown off a sample's panel."""

    @property
    def needs(self) -> str:
        """The kind of evidence."""
        ...

    @property
    def columns(self) -> tuple[Column, ...]: ...

    def transform(self, sequencing: Sequencing) -> Features: ...


def root_shares(counts: FloatArray) -> FloatArray:
    """The square roots of each row's shares, whose noise is about the same for a small share as for a large one."""
    return np.sqrt(counts / (counts.sum(axis=1, keepdims=True) + _FLOOR))


@dataclass(frozen=True)
class _OfCalls:
    """Columns that count the calls which pass a filter."""

    columns: tuple[Column, ...]
    calls: CallFilter | Counted
    needs: ClassVar[str] = MUTATIONS

    def counted(self, sequencing: Sequencing) -> pd.DataFrame:
        """For sums over genes. Those of the exome's block take all genes, and the others are the same on a panel."""
        return sequencing.calls(self.calls, in_panel_genes=self.columns[0].block != EXOME)


@dataclass(frozen=True)
class Variants(_OfCalls):
    """Whether the tumour carries each of the variants with these `keys`."""

    keys: IntArray

    @classmethod
    def of(cls, table: pd.DataFrame, calls: CallFilter) -> "Variants":
        """From a `variant_table`."""
        columns = []
        for one in table.itertuples():
            place = f"{one.chromosome}:{one.position} {one.ref or '-'}>{one.alt or '-'}"
            columns.append(Column(CALLS, "variant", place, one.gene.upper(), one.protein_change))
        return cls(tuple(columns), calls, table["key"].to_numpy())

    def transform(self, sequencing: Sequencing) -> Features:
        calls = sequencing.calls(self.calls)
        places = pd.Index(self.keys).get_indexer(calls["key"])
        return Features(count_calls(calls, places, (len(sequencing), len(self.keys))).sign())


@dataclass(frozen=True)
class Genes(_OfCalls):
    """Whether each gene has a call or, without `indicator`, how many it has."""

    indicator: bool = True

    def transform(self, sequencing: Sequencing) -> Features:
        calls, genes = sequencing.calls(self.calls), [column.gene for column in self.columns]
        counts = count_calls(calls, gene_columns(calls, genes), (len(sequencing), len(genes)))
        gaps = None
        if self.calls == "truncating":  # adjacent substitutions are read as missense, but may truncate the gene
            coding = sequencing.calls("not-silent")
            adjacent = coding[has_neighbour(coding)]
            gaps = count_calls(adjacent, gene_columns(adjacent, genes), counts.shape).sign() > counts
        return Features(counts.sign() if self.indicator else counts, gaps=gaps)


@dataclass(frozen=True)
class Burden(_OfCalls):
    """The log of the number of calls, relative to coverage; and how far that exceeds 1, 2 and so on."""

    @classmethod
    def of(cls, block: str, calls: CallFilter | Counted) -> "Burden":
        return cls(tuple(Column(block, "burden", part=knot) for knot in range(_BURDEN_KNOTS)), calls)

    def transform(self, sequencing: Sequencing) -> Features:
        log_burden = np.log1p(burden(self.counted(sequencing), len(sequencing)) / sequencing.coverage.clip(0.01))
        return Features((log_burden[:, None] - np.arange(len(self.columns))).clip(0))


@dataclass(frozen=True)
class Changes(_OfCalls):
    """The calls of some of the `CHANGES`, or with an `ADJACENT` one: as counts, or as `shares`."""

    shares: bool = True

    @classmethod
    def of(cls, block: str, names: tuple[str, ...], calls: CallFilter | Counted, shares: bool = True) -> "Changes":
        columns = (Column(block, "indel" if name in INDELS else "substitution", name) for name in names)
        return cls(tuple(columns), calls, shares)

    def transform(self, sequencing: Sequencing) -> Features:
        calls, names = self.counted(sequencing), [column.name for column in self.columns]
        counts = pd.DataFrame(change_counts(calls, len(sequencing)), columns=CHANGES)
        if ADJACENT in names:
            counts[ADJACENT] = burden(calls[has_neighbour(calls)], len(sequencing))
        return Features(root_shares(counts[names].to_numpy()) if self.shares else counts[names].to_numpy())


@dataclass(frozen=True)
class Chromosomes(_OfCalls):
    """The share of the calls on each chromosome."""

    @classmethod
    def of(cls, block: str, calls: CallFilter | Counted) -> "Chromosomes":
        return cls(tuple(Column(block, "location", name) for name in _CHROMOSOMES), calls)

    def transform(self, sequencing: Sequencing) -> Features:
        names = [column.name for column in self.columns]
        return Features(root_shares(chromosome_counts(self.counted(sequencing), len(sequencing), names)))


@dataclass(frozen=True)
class Spectrum:
    """SBS-96 or ID-83: as counts, or as `shares`, which do not tell how the total compares with the calls."""

    columns: tuple[Column, ...]
    needs: str
    shares: bool = True

    @classmethod
    def of(cls, needs: str, shares: bool = True) -> "Spectrum":
        kind, channels = {SBS96: ("channel", vocabulary.SBS96), ID83: ("indel", vocabulary.ID83)}[needs]
        return cls(tuple(Column(needs, kind, channel) for channel in channels), needs, shares)

    def transform(self, sequencing: Sequencing) -> Features:
        counts = sequencing.evidence.matrix(self.needs, [column.name for column in self.columns])
        flagged = sequencing.other_spectrum & sequencing.evidence.has(self.needs) & (self.needs == SBS96)
        flags = Flags.none(len(sequencing))
        if not self.shares:
            wording = "unsupported assay: the mutational spectrum covers more of the genome than those in training"
            return Features(counts, flags=flags.refuse(flagged, "other_assay", wording))
        wording = "mutational spectrum not used: it covers more or less of the genome than those in training"
        flags = flags.note(flagged, "spectrum_unused", wording)
        return Features(root_shares(counts), ~sequencing.other_spectrum, flags)


@dataclass(frozen=True)
class Coverage:
    """How much of the panel genes the assay left out, and whether it is undeclared.

    This is no evidence for a type. It tells a member what to make of the zeros in the other columns.
    """

    columns: ClassVar[tuple[Column, ...]] = Column(CALLS, "assay", "left out"), Column(CALLS, "assay", "undeclared")
    needs: ClassVar[str] = MUTATIONS

    def transform(self, sequencing: Sequencing) -> Features:
        return Features(np.column_stack([1 - sequencing.coverage, sequencing.undeclared]))


def change_counts(calls: pd.DataFrame, n_samples: int) -> FloatArray:
    """(n_samples, len(CHANGES))"""
    grown, substitution = allele_lengths(calls["alt"]) - allele_lengths(calls["ref"]), substitution_classes(calls)
    kinds = [substitution >= 0, grown == -1, (grown < 0) & (grown > -5), grown < 0, grown == 1, grown > 1]
    return count_calls(calls, np.select(kinds, [substitution, 6, 7, 8, 9, 10], 11), (n_samples, len(CHANGES))).toarray()


def chromosome_counts(calls: pd.DataFrame, n_samples: int, names: list[str]) -> FloatArray:
    """(n_samples, len(names))"""
    chromosome = calls["chromosome"].cat
    place = pd.Index(names).get_indexer(chromosome.categories)[chromosome.codes]
    return count_calls(calls, place, (n_samples, len(names))).toarray()


@dataclass(frozen=True)
class Fusions:
    """Whether the tumour has each of some `pairs` of genes fused, and each of some `partners` fused to any gene."""

    pairs: tuple[tuple[str, str], ...]
    partners: tuple[str, ...]
    needs: ClassVar[str] = FUSIONS

    @classmethod
    def fit(cls, selection: Selection, panel_genes: tuple[str, ...], executor: Executor) -> "Fusions":
        """The commonest pairs, and the commonest partners among the genes of those pairs and of panels."""
        counts = pd.concat(executor.map(_pair_counts, selection.blocks)).groupby(level=[0, 1]).sum()
        pairs = counts[counts >= _MIN_TUMOURS].nlargest(_MAX_PAIRS).index
        partners = pd.concat([counts.droplevel(0), counts.droplevel(1)]).groupby(level=0).sum()
        partners = partners[partners.index.isin([*panel_genes, *(gene for pair in pairs for gene in pair)])]
        return cls(tuple(sorted(pairs)), tuple(sorted(partners[partners >= _MIN_TUMOURS].nlargest(_MAX_GENES).index)))

    @property
    def genes(self) -> tuple[str, ...]:
        return (*self.partners, *(gene for pair in self.pairs for gene in pair))

    @property
    def columns(self) -> tuple[Column, ...]:
        names = (*("::".join(pair) for pair in self.pairs), *self.partners)
        return tuple(Column(FUSIONS, "fusion", name) for name in names)

    def transform(self, sequencing: Sequencing) -> Features:
        fusions = _between_genes(sequencing.evidence.records_of(FUSIONS))
        names = pd.Index([column.name for column in self.columns], dtype=str)
        found = pd.concat([fusions["first"] + "::" + fusions["second"], fusions["first"], fusions["second"]])
        counts = count_calls(pd.concat([fusions] * 3), names.get_indexer(found), (len(sequencing), len(names)))
        ends = np.array([*self.pairs, *((gene, gene) for gene in self.partners)], str)
        on_panel = sequencing.sequenced(ends[:, 0]) | sequencing.sequenced(ends[:, 1]) | sequencing.undeclared[:, None]
        is_found = counts.toarray() > 0
        return Features(np.where(is_found | on_panel, is_found, np.nan))  # a panel finds only its own genes' fusions


def _between_genes(records: pd.DataFrame) -> pd.DataFrame:
    """Each sample's distinct fusions of two genes, in alphabetical order. Only some assays report events within one."""
    if records.empty:
        return records
    first, second = (records[name].astype(str).str.upper() for name in ("first", "second"))
    ordered = records[["row"]].assign(
        first=first.where(first < second, second), second=second.where(first < second, first)
    )
    return ordered[first != second].drop_duplicates()


def _pair_counts(block: SampleBlock) -> pd.Series:
    fusions = block.read([FUSIONS]).records_of(FUSIONS)
    return _between_genes(fusions[fusions["second"] != ""]).value_counts(["first", "second"])
