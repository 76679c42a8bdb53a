"""Find the files that a user names, open them, and turn whatever goes wrong in reading one into a message."""

import lzma
import os
import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from glob import has_magic
from io import BytesIO, TextIOWrapper
from pathlib import Path, PurePosixPath
from typing import BinaryIO, TextIO

import pyarrow as pa
from fsspec import AbstractFileSystem
from fsspec.compression import compr
from fsspec.implementations.local import LocalFileOpener, LocalFileSystem, make_path_posix
from fsspec.utils import infer_compression

from cupdask import storage
from cupdask.errors import InputError
from cupdask.readers.text.given import GivenTable

_COMPRESSED = re.compile(r"\.(gz|bgz|bz2|xz|zip)$", re.IGNORECASE)
_BGZIP_END = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")  # SAM specification, 4.1.2

# Indexes, checksums and notes that lie beside data.
_COMPANION = re.compile(
    r".*\.(tbi|csi|fai|gzi|idx|md5|sha256)|(readme|licen[cs]e|manifest)(\.txt|\.md)?|thumbs\.db|desktop\.ini",
    re.IGNORECASE,
)
# What Salmon, kallisto, RSEM, Cufflinks, featureCounts, STAR, Arriba and GDC's client write beside their results.
_BY_PRODUCT = re.compile(
    r"(\.(json|log|h5|parcel|summary|bam|bai|stats|html|gtf|avinput)|/annotations\.txt|Log\.(\w+\.)?out|SJ\.out\.tab)$"
    r"|/(aux_info/.*|(libParams|logs|[^/]*\.stat)/[^/]*)$"
    r"|fusions\.discarded\.tsv(\.gz)?$"
)
_TSO500_COMPANIONS = {
    "TMB trace": re.compile(r"[._]tmb[._]trace\.tsv(\.gz)?$", re.IGNORECASE),
    "MetricsOutput": re.compile(r"(^|[/_])MetricsOutput\.tsv(\.gz)?$"),
}
# A file is passed over if the one that it maps to is there too.
_SUPERSEDED = {
    "quant.sf": "quant.genes.sf",
    ".isoforms.results": ".genes.results",
    "isoforms.fpkm_tracking": "genes.fpkm_tracking",
    "_multianno.txt": "_multianno.vcf",
}


def locate(path: str) -> tuple[AbstractFileSystem, str]:
    """Find the file system of a path or URL, and the path within it."""
    if "://" in path:
        return storage.filesystem(path)
    # url_to_fs would take a local name with "::" in it for a chain of URLs.
    return LocalFileSystem(), make_path_posix(path).rstrip("/") or "/"


def plain_file_name(path: str) -> str:
    """A file's name, without its folder or the suffix of its compression."""
    return _COMPRESSED.sub("", path.rpartition("/")[2])


def is_compressed(path: str) -> bool:
    """Say whether a file's name ends as a compressed file's does."""
    return _COMPRESSED.search(path) is not None


def first_line(path: str) -> str:
    """The start of a text file, by which some formats are known."""
    with open_text(path) as text:
        return text.read(200).lstrip().partition("\n")[0]


@contextmanager
def reading(path: str) -> Iterator[None]:
    """Report failures to open, decompress or decode `path` as the user's to put right."""
    try:
        yield
    except FileNotFoundError as error:
        raise InputError(f"{path} does not exist. Check the path.") from error
    except IsADirectoryError as error:
        raise InputError(f"{path} is a folder. Name a file.") from error
    except UnicodeDecodeError as error:
        raise InputError(
            f"{path} is not UTF-8 text. Save it as UTF-8 (in Excel, 'CSV UTF-8'); "
            "if it is compressed, end its name in .gz, .bz2, .xz or .zip."
        ) from error
    except (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        if isinstance(error, EOFError) or str(error).startswith("Truncated"):
            raise InputError(f"{path} is truncated: its compressed data end early. Copy it again.") from error
        raise InputError(
            f"{path} cannot be read: {error}. Check that it is readable, whole, and what its name says."
        ) from error


@contextmanager
def open_binary(path: str) -> Iterator[BinaryIO]:
    """Open a file as it is stored, or a table in memory as it would be."""
    if isinstance(path, GivenTable):
        yield BytesIO(path.text)
        return
    filesystem, name = locate(path)
    with reading(path), filesystem.open(name, "rb") as raw:
        yield raw


@contextmanager
def hiding_path(path: str, words: str = "the file") -> Iterator[None]:
    """Put some `words` in place of a path in errors. A lab report's path often holds the patient's name or number."""
    try:
        yield
    except InputError as error:
        raise type(error)(str(error).replace(path, words)) from None


@contextmanager
def open_decompressed(path: str) -> Iterator[BinaryIO]:
    """Open a file, decompressed as its name says."""
    compression = "gzip" if path.lower().endswith(".bgz") else infer_compression(path)
    with open_binary(path) as raw:
        if compression == "zip" and len(zipfile.ZipFile(raw).namelist()) != 1:
            raise InputError(f"{path} does not hold exactly one file. Unpack it and name the files.")
        if compression == "gzip" and isinstance(raw, LocalFileOpener) and _lacks_last_bgzip_block(raw):
            raise EOFError
        # Arrow inflates a quarter faster than the standard library does.
        data = pa.CompressedInputStream(raw, "gzip") if compression == "gzip" else compr[compression](raw, mode="r")
        with data:
            yield data


def _lacks_last_bgzip_block(raw: BinaryIO) -> bool:
    """A file from bgzip is a series of gzip members, so only its empty last one shows that none is missing."""
    start, end = raw.read(len(_BGZIP_END)), _BGZIP_END
    if start[:4] == _BGZIP_END[:4] and start[12:14] == b"BC":
        raw.seek(-len(start), os.SEEK_END)
        end = raw.read()
    raw.seek(0)
    return end != _BGZIP_END


@contextmanager
def open_text(path: str) -> Iterator[TextIO]:
    """Open UTF-8 text, decompressed as its name says, with every kind of line ending read as one."""
    with open_decompressed(path) as data, TextIOWrapper(data, encoding="utf-8-sig") as text:
        yield text


def evidence_paths(paths: Sequence[str]) -> tuple[list[str], list[str]]:
    """List the files of evidence that `paths` name, and those that are passed over.

    These are programs' by-products, and tables that say less than another beside them: those of transcripts, and
    ANNOVAR's. A `tso500_companion` is in neither list, since the reader of its report looks for it.
    """
    files = expand_paths(paths)
    files = [path for path in files if not tso500_companion(path)] or files
    present = set(files)

    def is_superseded(path: str) -> bool:
        return any(mark in path and path.replace(mark, other) in present for mark, other in _SUPERSEDED.items())

    evidence = [path for path in files if not _BY_PRODUCT.search(path) and not is_superseded(path)] or files
    return evidence, sorted(present.difference(evidence))


def tso500_companion(path: str) -> str:
    """By its name, which of the files that are read beside a TruSight Oncology 500 report this is, if any."""
    return next((kind for kind, name in _TSO500_COMPANIONS.items() if name.search(path)), "")


def expand_paths(paths: Sequence[str]) -> list[str]:
    """List the files that `paths` name, as absolute paths or URLs, each once.

    Arguments keep their order, and the files of each are sorted. Folders are searched to any depth.
    A table in memory stands for itself.
    """
    files: dict[str, str] = {}
    for path in paths:
        if isinstance(path, GivenTable):
            files[path] = path
            continue
        if not path.strip():
            raise InputError("A path is empty. Name a file, a folder or a glob.")
        with reading(path):
            filesystem, pattern = locate(path)
            found = sorted(_matches(filesystem, pattern))
        if not found:
            raise InputError(f"{path} matches no file. Check the path, and that a folder is not empty.")
        for name in found:
            if isinstance(filesystem, LocalFileSystem):
                files.setdefault(str(Path(name).resolve()), os.path.normpath(name))
            else:
                url = filesystem.unstrip_protocol(name)
                files.setdefault(url, url)
    return list(files.values())


def _matches(filesystem: AbstractFileSystem, pattern: str) -> list[str]:
    if filesystem.isfile(pattern):
        return [pattern]
    if filesystem.isdir(pattern):
        return [name for name in filesystem.find(pattern) if _is_data(name, pattern)]
    if not has_magic(pattern):
        return []
    root = re.split(r"[*?\[]", pattern)[0].rpartition("/")[0]
    return [
        name
        for match in filesystem.glob(pattern)
        for name in (filesystem.find(match) if filesystem.isdir(match) else [match])
        if _is_data(name, root)
    ]


def _is_data(name: str, root: str) -> bool:
    parts = PurePosixPath(name).parts[len(PurePosixPath(root).parts) :]
    hidden = any(part.startswith((".", "~$", "__MACOSX")) for part in parts)
    is_folder_marker = name.endswith("/")  # the empty object by which S3's console makes a folder
    return not hidden and not is_folder_marker and not _COMPANION.fullmatch(PurePosixPath(name).name)
