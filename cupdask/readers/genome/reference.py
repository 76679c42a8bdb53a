"""Look up the bases around positions in a reference genome, FASTA or 2bit."""

import tempfile
import threading
import warnings
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from fsspec.core import OpenFile
from fsspec.implementations.local import LocalFileSystem
from numpy.typing import NDArray

from cupdask.errors import InputError
from cupdask.readers.genome.channels import UNKNOWN_BASE, Bases, encode_bases
from cupdask.readers.genome.variants import build_of_lengths, canonical_chromosome
from cupdask.readers.text.files import is_compressed, locate, reading

# Positions within one window share a read.
_WINDOW = 1024


class Reference:
    """A genome whose chromosomes go by their canonical names."""

    def __init__(self, path: str, sequences: Mapping[str, Any]) -> None:
        self.path = path
        self._sequences = sequences
        self._lock = threading.Lock()
        self.chromosomes = {canonical_chromosome(name): name for name in list(sequences.keys())}
        known = [name for key, name in self.chromosomes.items() if len(key) <= 2]
        self.build = build_of_lengths({name: len(sequences[name]) for name in known})

    def bases(self, chromosome: str, start: int, stop: int) -> str:
        """The bases from `start` up to `stop`, counted from 0, in capitals. Those off the end are N."""
        sequence = self._sequences[self.chromosomes[chromosome]]
        end = min(stop, len(sequence))
        with self._lock, reading(self.path):
            return (sequence[start:end].upper() if start < end else "").ljust(stop - start, "N")

    def triplets(self, chromosome: str, positions: NDArray[np.int64]) -> Bases:
        """Code the three bases centred on each 1-based position. Those off the ends are unknown."""
        sequence = self._sequences[self.chromosomes[chromosome]]
        length = len(sequence)
        triplets = np.full((len(positions), 3), UNKNOWN_BASE, np.int8)
        inside = np.flatnonzero(positions <= length)
        if not len(inside):
            return triplets
        order = inside[np.argsort(positions[inside])]
        ordered = positions[order]
        opens = np.diff(ordered // _WINDOW, prepend=-1) > 0
        starts, stops = ordered[opens] - 2, ordered[np.roll(opens, -1)] + 1
        with self._lock, reading(self.path):
            pieces = [
                ("N" * (start < 0) + sequence[max(start, 0) : min(stop, length)]).ljust(stop - start, "N")
                for start, stop in zip(starts.tolist(), stops.tolist(), strict=True)
            ]
        offsets = np.cumsum(stops - starts) - stops
        centres = offsets[np.cumsum(opens) - 1] + ordered - 1
        triplets[order] = encode_bases("".join(pieces))[centres[:, None] + [-1, 0, 1]]
        return triplets


def open_reference(path: str) -> Reference:
    """Open a genome, once in each process. Nothing is written beside it."""
    filesystem, name = locate(path)
    with reading(path):
        return _open_version(path, filesystem.ukey(name))


@lru_cache(maxsize=2)
def _open_version(path: str, _version: str) -> Reference:
    if is_compressed(path):
        raise InputError(f"{path} is compressed. Decompress it, or pass a .2bit file.")
    return Reference(path, _open_2bit(path) if path.lower().endswith(".2bit") else _open_fasta(path))


def _open_2bit(path: str) -> Any:
    from twobitreader import TwoBitFile, TwoBitFileError

    filesystem, name = locate(path)
    if not isinstance(filesystem, LocalFileSystem):
        raise InputError(f"{path} is a remote 2bit file. Copy it to a disk that the workers can read.")
    try:
        return TwoBitFile(name)
    except (TwoBitFileError, EOFError, ValueError) as error:
        raise InputError(f"{path} is not a whole 2bit file. Copy it again, or pass a FASTA.") from error


def _open_fasta(path: str) -> Any:
    from pyfaidx import Fasta, FastaIndexingError

    filesystem, name = locate(path)
    with filesystem.open(name, "rb") as file:
        if file.read(1) != b">":
            raise InputError(f"{path} is not a FASTA file: it does not start with '>'. Pass a FASTA or 2bit.")
    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings():
        # Copying a genome often leaves its index the older file, of which pyfaidx warns.
        warnings.simplefilter("ignore")
        index = Path(scratch, "genome.fai")
        if filesystem.exists(f"{name}.fai"):
            index.write_bytes(filesystem.cat_file(f"{name}.fai"))
        source = name if isinstance(filesystem, LocalFileSystem) else OpenFile(filesystem, name)
        try:
            return Fasta(source, indexname=str(index), as_raw=True, rebuild=False)
        except (FastaIndexingError, ValueError) as error:
            raise InputError(
                f"{path} cannot be indexed: {error}. Check it, and any .fai beside it, with samtools faidx."
            ) from error
