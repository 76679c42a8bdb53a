"""The files behind a step's inputs, and reading them in parallel into a batch's scratch folder."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

import pandas as pd

from cupdask import storage
from cupdask.cluster.executor import Executor
from cupdask.cohort import schema
from cupdask.cohort.assembly import file_ids
from cupdask.cohort.staging import Piece, StagedCalls, stage_matrix, stage_mutations
from cupdask.errors import InputError, some_of
from cupdask.readers.gene_matrix import one_column_a_gene, read_gene_matrix
from cupdask.readers.matrix import Matrix
from cupdask.readers.paths import expand_paths
from cupdask.readers.spectra import read_spectra
from cupdask.workflow.fingerprints import digest, digest_of_files
from cupdask.workflow.options import Inputs
from cupdask.workflow.reading import Reading

_BYTES_PER_TASK = 2**21
_FILES_PER_TASK = 50
_SMALL_BYTES = 2**23  # reading this much takes about as long as starting a cluster


@dataclass(frozen=True)
class Staged:
    """By kind of evidence: the staged pieces, and every id that the files named, listed or not.

    `genes` has those of each expression file.
    """

    calls: StagedCalls
    pieces: dict[str, list[Piece]]
    samples: dict[str, set[str]]
    genes: dict[str, frozenset[str]]


@dataclass(frozen=True)
class _StagedTable:
    kind: str
    source: str
    samples: tuple[str, ...]
    pieces: list[Piece]
    features: frozenset[str]


@dataclass(frozen=True)
class InputFiles:
    """`sizes` has, for each option that names files, their sizes in bytes."""

    inputs: Inputs
    sizes: Mapping[str, Mapping[str, int]]

    @classmethod
    def find(cls, inputs: Inputs) -> "InputFiles":
        given = {option: getattr(inputs, option) for option in ("mutations", "spectra", "copy_number", "expression")}
        sizes = {
            option: {path: _size(path) for path in expand_paths(paths)} for option, paths in given.items() if paths
        }
        if not sizes:
            raise InputError("There is no evidence to read. Give --mutations or --expression.")
        return cls(inputs, sizes)

    @property
    def kinds(self) -> tuple[str, ...]:
        return tuple(self.sizes)

    @property
    def small(self) -> bool:
        sizes = [size for files in self.sizes.values() for size in files.values()]
        return sum(sizes) < _SMALL_BYTES and len(sizes) < 4 * _FILES_PER_TASK

    def digest(self) -> str:
        """The same for the same inputs, wherever they lie. The reference genome is too large to be worth reading."""
        sheet = [self.inputs.samples] if self.inputs.samples else []
        tables = [path for path in (self.inputs.chain, self.inputs.gene_table) if path]
        contents = {option: digest_of_files(list(files)) for option, files in self.sizes.items()}
        return digest(
            contents,
            digest_of_files([*sheet, *self.inputs.panels]),
            self.inputs.reference and _size(self.inputs.reference),
            *([self.inputs.build, digest_of_files(tables)] if tables or self.inputs.build else []),
        )

    def stage(self, scratch: str, sheet: pd.DataFrame | None, reading: Reading, executor: Executor) -> Staged:
        listed = {option: None if sheet is None else pd.Index(file_ids(sheet, option)) for option in self.sizes}
        tasks = [(option, paths, listed[option]) for option, files in self.sizes.items() for paths in _bundles(files)]
        results = executor.map(_stage, tasks, scratch, executor.put(reading), stage="Reading files")

        calls = StagedCalls()
        for result in results:
            if isinstance(result, StagedCalls):
                calls.add(result)
        staged = Staged(calls, {}, {}, {})
        if schema.MUTATIONS in self.sizes:
            staged.pieces[schema.MUTATIONS], staged.samples[schema.MUTATIONS] = calls.pieces, calls.samples
        for table in (table for result in results if isinstance(result, list) for table in result):
            seen = staged.samples.setdefault(table.kind, set())
            if repeated := sorted(seen.intersection(table.samples)):
                raise InputError(
                    f"{table.source} has the {table.kind} of {some_of(repeated)}, and so has another file. "
                    "Give each sample once."
                )
            seen.update(table.samples)
            if table.kind == schema.EXPRESSION:
                staged.genes[table.source] = table.features
            staged.pieces.setdefault(table.kind, []).extend(table.pieces)
        return staged


def _size(url: str) -> int:
    fs, path = storage.filesystem(url)
    return fs.size(path)


def _bundles(sizes: Mapping[str, int]) -> Iterator[list[str]]:
    """Small files share a task, so that thousands of them cost no more than their content."""
    bundle: list[str] = []
    for path in sizes:
        bundle.append(path)
        if len(bundle) == _FILES_PER_TASK or sum(sizes[member] for member in bundle) >= _BYTES_PER_TASK:
            yield bundle
            bundle = []
    if bundle:
        yield bundle


def _stage(
    task: tuple[str, list[str], pd.Index | None], scratch: str, reading: Reading
) -> StagedCalls | list[_StagedTable]:
    option, paths, listed = task
    if option == schema.MUTATIONS:
        return stage_mutations({path: reading.calls(path, reading.hints) for path in paths}, scratch, listed)
    tables: list[_StagedTable] = []
    for path in paths:
        table = _stage_table(option, path, scratch, listed)
        if tables and tables[-1].features == table.features:  # one copy for the driver, not one a file
            table = replace(table, features=tables[-1].features)
        tables.append(table)
    return tables


def _stage_table(option: str, path: str, scratch: str, listed: pd.Index | None) -> _StagedTable:
    slabs: Iterable[Matrix]
    if option == "spectra":
        kind, spectra = read_spectra(path)
        slabs = [spectra]
    else:
        kind, slabs = option, map(one_column_a_gene, read_gene_matrix(path))
    pieces = []
    features: set[str] = set()
    for slab in slabs:
        pieces.append(stage_matrix(slab, scratch, listed))
        features.update(slab.features)
    return _StagedTable(kind, path, slab.samples, pieces, frozenset(features))
