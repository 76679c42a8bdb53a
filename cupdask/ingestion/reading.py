"""Reading files on a cohort's genome build and with its names for genes, and staging their records and matrices."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import chain

import numpy as np
import pandas as pd

from cupdask import storage
from cupdask.cohort.assembly import file_ids
from cupdask.cohort.staging import Ids, Piece, index_of, stage_ledgers, stage_matrix, stage_records
from cupdask.cohort.store import Cohort
from cupdask.cohort.translations import Translations
from cupdask.errors import InputError
from cupdask.evidence.kinds import COPY_NUMBER, EXPRESSION, MUTATIONS, Kind
from cupdask.evidence.ledger import IMPLAUSIBLE, LEFT_OUT, NOT_UNDERSTOOD, counts_by_reason, tally
from cupdask.options import Inputs
from cupdask.readers.genome.chain import read_chain
from cupdask.readers.genome.exons import build_of_file
from cupdask.readers.genome.gene_names import ENSEMBL_GENE, GeneNames, read_gene_table, renamed_genes
from cupdask.readers.hints import Hints
from cupdask.readers.matrices.gene_matrix import as_levels, as_states
from cupdask.readers.matrices.gene_rows import GeneRows, read_id_map
from cupdask.readers.matrices.matrix import SLAB_VALUES, Matrix
from cupdask.readers.mutations.formats import read_mutations
from cupdask.readers.mutations.normalising import CallChunk
from cupdask.readers.records import Records
from cupdask.readers.segments.tables import holds_segments, lifted_intervals
from cupdask.readers.text.cells import with_types
from cupdask.readers.text.given import GivenTable

ENSEMBL_GENES = "genes are named by Ensembl id, which --gene-table would turn into symbols"
_GENES_JUDGED = 200
_NO_GENES = "no genes are named, so genes and consequences are unmeasured"
_NO_BUILD = "the genome build is neither stated nor evident from the genes, so it is assumed; --build declares it"

_ROWS_PER_PIECE = 500_000

_MOST_COLUMNS_OF_SEGMENTS = 100

GeneList = str | tuple[str, ...]
"""The URL of a staged list of genes, or the genes themselves if there is no scratch folder."""


def given_translations(chain: str | None, gene_table: str | None, cohort: Cohort) -> Translations:
    """A chain and a gene table, read so that they lead to the build and the spellings that the cohort has."""
    alignment = read_chain(chain) if chain else None
    if alignment and cohort.build:
        builds, alignment = f"{alignment.source} and {alignment.target}", alignment.towards(cohort.build)
        if alignment is None:
            raise InputError(f"{chain} joins {builds}, but {cohort.url} is on {cohort.build}. Pass another chain.")
    names = read_gene_table(gene_table) if gene_table else None
    return Translations(alignment, names.spelt_as(cohort.genes()) if names and cohort.blocks else names)


@dataclass(frozen=True)
class Reading:
    """All that a worker needs to read a batch's files in the cohort's terms.

    The translations `given` came with these files, and those `kept` with earlier ones. `listed` has the sheet's ids,
    by option.
    """

    inputs: Inputs
    given: Translations
    kept: Translations
    id_map: GeneNames | None
    listed: Mapping[str, pd.Index | None]
    to_predict: bool
    dna_id_of_rna: Mapping[str, str]

    @classmethod
    def of(
        cls, inputs: Inputs, cohort: Cohort, sheet: pd.DataFrame | None, options: Iterable[str], to_predict: bool
    ) -> "Reading":
        """The reading of `inputs` into `cohort`. `options` are those that name files of evidence."""
        given, kept = given_translations(inputs.chain, inputs.gene_table, cohort), Translations.kept_by(cohort)
        if kept.chain and cohort.build:
            kept = replace(kept, chain=kept.chain.towards(cohort.build))
        listed = dict.fromkeys(options) if sheet is None else _listed_by_option(sheet, options)
        id_map = read_id_map(inputs.id_map) if inputs.id_map else None
        dna_ids = {}
        if sheet is not None and (has_rna_id := sheet["rna_sample"] != "").any():
            dna_ids = dict(zip(sheet["rna_sample"][has_rna_id], file_ids(sheet, MUTATIONS)[has_rna_id], strict=True))
        return cls(inputs.without_tables(), given, kept, id_map, listed, to_predict, dna_ids)

    def hints_for(self, option: str, name: str) -> Hints:
        """What the user said about a file of `option` whose path gives it the sample `name`."""
        inputs, listed = self.inputs, self.listed[option]
        return Hints(
            name=name,
            listed=() if listed is None else listed,
            only=inputs.sample,
            build=inputs.build,
            tumour_column=inputs.tumour_column,
            waived_filters=frozenset(inputs.waive_filter or ()),
            quantity=inputs.quantity,
            by_probe=self.id_map is not None,
        )

    @property
    def translations(self) -> Translations:
        """The chain and gene names to apply: those given, or else those kept."""
        return self.given.before(self.kept)

    def calls(self, path: str, hints: Hints) -> Iterator[CallChunk]:
        """A mutation file's calls, on the cohort's build and with its names for genes."""
        symbols, build = self.translations.symbols, None
        for chunk in read_mutations(path, self.inputs.reference, hints):
            build = build_of_file(chunk.calls, path, chunk.build, build)
            chunk = self._on_cohort_build(replace(chunk, build=build), path)
            calls = chunk.calls.assign(gene=renamed_genes(chunk.calls["gene"], symbols))
            genes = calls["gene"].cat.categories[:_GENES_JUDGED].tolist()
            remarks = {
                ENSEMBL_GENES: not symbols and 2 * sum(map(bool, map(ENSEMBL_GENE.fullmatch, genes))) >= len(genes) > 0,
                _NO_GENES: genes == [""],
                _NO_BUILD: not chunk.build and chunk.n_rows > 0,
            }
            yield replace(chunk, calls=calls, remarks=(*chunk.remarks, *filter(remarks.get, remarks)))

    def _on_cohort_build(self, chunk: CallChunk, path: str) -> CallChunk:
        chain = self.translations.chain
        if self.given.chain and len(chunk.calls) and not chunk.build:
            raise InputError(
                f"{path} does not state its genome build, so --chain cannot tell whether to convert it. "
                f"Pass --build {self.given.chain.source} or --build {self.given.chain.target}."
            )
        if not chain or chunk.build != chain.source:
            return chunk
        calls, placed = chain.lift(chunk.calls)
        lost = tally(chunk.calls["sample"][~placed], f"no single place on {chain.target}")
        return replace(
            chunk,
            calls=calls[placed],
            build=chain.target,
            ledger=chunk.ledger if placed.all() else pd.concat([chunk.ledger, lost]),
            remarks=(*chunk.remarks, f"converted from {chain.source} to {chain.target}"),
        )


def _listed_by_option(sheet: pd.DataFrame, options: Iterable[str]) -> dict[str, pd.Index | None]:
    """The sheet's ids for each option. All but expression have the same, and share them."""
    kinds = {option: EXPRESSION if option == EXPRESSION else MUTATIONS for option in options}
    ids = {kind: index_of(file_ids(sheet, kind)) for kind in set(kinds.values())}
    return {option: ids[kind] for option, kind in kinds.items()}


@dataclass
class StagedRecords:
    """`files` has what each file said of itself, without its rows. Their ledgers keep only what needs a message.

    `left_out` counts the listed samples' rows that were left out, by reason.
    """

    kind: Kind
    files: dict[str, Records] = field(default_factory=dict)
    pieces: list[Piece] = field(default_factory=list)
    ledger: list[Piece] = field(default_factory=list)
    left_out: Counter[str] = field(default_factory=Counter)


def stage_record_files(kind: Kind, files: Mapping[str, Hints], scratch: str | None, reading: Reading) -> StagedRecords:
    """Read some files of one kind of records, such as segments, into pieces in the scratch folder."""
    staged, symbols = StagedRecords(kind), reading.translations.symbols
    waiting: list[pd.DataFrame] = []
    ledgers: list[pd.DataFrame] = []
    for number, (path, hints) in enumerate(files.items(), 1):
        records = kind.read(path, replace(hints, symbols=symbols))
        ledger = tally(records.rows["sample"]) if records.ledger is None else records.ledger
        if kind.has_intervals:
            records = _on_cohort_build(records, path, reading)
        if kind.events:
            ids = _listed_ids(records, hints, reading.dna_id_of_rna)
            rows, ledger = (table.assign(sample=table["sample"].map(ids)) for table in (records.rows, ledger))
            records = replace(records, rows=rows, samples=tuple(dict.fromkeys(ids.values())))
        ledgers.append(ledger)
        faults = ledger[[fate in (IMPLAUSIBLE, NOT_UNDERSTOOD) for fate in ledger["fate"].tolist()]]
        staged.files[path] = replace(
            records, rows=pd.DataFrame(), samples=Ids(records.samples), ledger=faults if len(faults) else None
        )
        columns = {"sample": "str", **dict(kind.columns)}
        waiting.append(with_types(records.rows[list(columns)], columns))
        if number == len(files) or sum(map(len, waiting)) >= _ROWS_PER_PIECE:
            staged.pieces += stage_records(pd.concat(waiting), scratch, reading.listed[kind.option])
            staged.ledger += stage_ledgers(kind.name, ledgers, scratch, reading.listed[kind.option])
            entries = pd.concat(ledgers)
            if (listed := reading.listed[kind.option]) is not None:
                codes, ids_in_files = pd.factorize(entries["sample"])
                entries = entries[(listed.get_indexer(ids_in_files) >= 0)[codes]]
            staged.left_out += counts_by_reason(entries[entries["fate"] == LEFT_OUT])
            waiting, ledgers = [], []
    return staged


def _on_cohort_build(records: Records, path: str, reading: Reading) -> Records:
    """Where there is a chain, files come on both builds, so that none can be assumed."""
    chain = reading.translations.chain
    if chain and not records.build:
        raise InputError(
            f"{path} does not show its genome build, so there is no telling whether to convert it. "
            f"Pass --build {chain.source} or --build {chain.target}."
        )
    if not records.build:
        remark = "the genome build is not evident, and is taken to be that of the other files; --build declares it"
        return replace(records, remarks=(*records.remarks, remark))
    if not chain or records.build != chain.source:
        return records
    remarks = (*records.remarks, f"converted from {chain.source} to {chain.target}")
    return replace(records, rows=lifted_intervals(records.rows, chain), build=chain.target, remarks=remarks)


def _listed_ids(records: Records, hints: Hints, dna_id_of_rna: Mapping[str, str]) -> dict[str, str]:
    """Events such as fusions are found in DNA or in RNA, so their files may use either id."""
    return {name: name if name in hints.listed else dna_id_of_rna.get(name, name) for name in records.samples}


@dataclass(frozen=True)
class TableFile:
    """What one file held. Files with the same genes share one list of them."""

    kind: str
    path: str
    samples: tuple[str, ...]
    genes: GeneList
    remarks: tuple[str, ...]


@dataclass
class StagedTables:
    """The files of matrices that have been read, and their pieces in the scratch folder."""

    files: list[TableFile] = field(default_factory=list)
    pieces: dict[str, list[Piece]] = field(default_factory=dict)


def stage_tables(kind: Kind, files: Mapping[str, Hints], scratch: str | None, reading: Reading) -> StagedTables:
    """Small slabs with the same features share a piece, so that a file a sample costs no more than a matrix."""
    staged = StagedTables()
    id_map = reading.id_map.symbols if reading.id_map else None
    rows = GeneRows(reading.translations.symbols, id_map, is_change=kind.name == COPY_NUMBER)
    waiting: list[Matrix] = []
    waiting_kind = kind.name
    listed_features: list[tuple[str, ...]] = []
    genes: GeneList = ()

    def stage_waiting() -> None:
        if waiting:
            samples = tuple(sample for slab in waiting for sample in slab.samples)
            values = np.vstack([slab.values for slab in waiting]) if waiting[1:] else waiting[0].values
            piece = stage_matrix(Matrix(samples, waiting[0].features, values), scratch, reading.listed[kind.option])
            staged.pieces.setdefault(waiting_kind, []).append(piece)
            waiting.clear()

    for path, hints in files.items():
        file_kind, slabs = _slabs(kind, path, hints, rows, reading.to_predict)
        samples: dict[str, None] = {}
        features: list[tuple[str, ...]] = []
        for slab in slabs:
            if waiting and (waiting[0].features != slab.features or sum(m.values.size for m in waiting) > SLAB_VALUES):
                stage_waiting()
            waiting.append(replace(slab, features=waiting[0].features) if waiting else slab)
            waiting_kind = file_kind
            samples |= dict.fromkeys(slab.samples)
            features += [slab.features] * (slab.features not in features)
        if not samples:
            raise InputError(f"No row of {path} could be given a gene: it has {'; '.join(rows.remarks)}.")
        if features != listed_features:
            listed_features, genes = features, _listing(features, scratch)
        staged.files.append(TableFile(file_kind, path, Ids(samples), genes, tuple(rows.remarks)))
    stage_waiting()
    return staged


def listed_genes(genes: GeneList) -> frozenset[str]:
    """The genes of a staged list."""
    return frozenset(storage.read_bytes(genes).decode().split("\n") if isinstance(genes, str) else genes)


def _listing(features: Iterable[tuple[str, ...]], scratch: str | None) -> GeneList:
    if scratch is None:
        return tuple(chain.from_iterable(features))
    text = "\n".join(map("\n".join, features)).encode()
    url = f"{scratch}/{hashlib.sha256(text).hexdigest()}.txt"
    if not storage.exists(url):
        storage.write_bytes(url, text)
    return url


def _slabs(kind: Kind, path: str, hints: Hints, rows: GeneRows, to_predict: bool) -> tuple[str, Iterator[Matrix]]:
    """The name of a file's kind of evidence, and its slabs."""
    if kind.option == "spectra":
        name, spectra = kind.read(path)
        return name, _renamed([spectra], hints.for_only(spectra.samples, path), hints)
    hints = replace(hints, known_genes=rows)
    slabs = rows.named(kind.read(path, hints), path) if kind.by_gene else kind.read(path, hints)
    if kind.name == COPY_NUMBER:
        is_wide = isinstance(path, GivenTable) and path.shape[1] > _MOST_COLUMNS_OF_SEGMENTS  # and slow to make text of
        if not is_wide and holds_segments(path):
            raise InputError(f"{path} holds segments, and not a table of genes by samples. Give it to --segments.")
        slabs = (as_states(slab, path) for slab in slabs)
    elif kind.name == EXPRESSION and not to_predict:  # a model flags z-scores itself, and may still answer from DNA
        slabs = (as_levels(slab, path) for slab in slabs)
    samples = {sample for slab in kind.read(path, hints) for sample in slab.samples} if hints.only else ()
    return kind.name, _renamed(slabs, hints.for_only(samples, path), hints)


def _renamed(slabs: Iterable[Matrix], names: Mapping[str, str], hints: Hints) -> Iterator[Matrix]:
    for slab in slabs:
        new = names or hints.for_alignments(slab.samples)
        yield replace(slab, samples=tuple(new.get(name, name) for name in slab.samples)) if new else slab
