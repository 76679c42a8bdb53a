"""Files and folders at a local path or any fsspec URL."""

import uuid
from pathlib import Path

from fsspec import AbstractFileSystem
from fsspec.core import url_to_fs
from fsspec.implementations.local import LocalFileSystem

from cupdask.errors import InputError

Location = str | Path


def absolute(location: Location) -> str:
    """A spelling of `location` that means the same in every process, whatever its working folder."""
    text = str(location)
    return text.rstrip("/") if "://" in text else str(Path(text).expanduser().resolve())


def filesystem(url: str) -> tuple[AbstractFileSystem, str]:
    if "://" not in url:
        return LocalFileSystem(auto_mkdir=True), url
    try:
        # Other processes write to the same folders, so a remembered listing may be stale.
        return url_to_fs(url, use_listings_cache=False)
    except ImportError as error:
        remedy = "Run pip install '.[s3]' in cupdask's checkout." if url.startswith("s3:") else str(error)
        raise InputError(f"{url} needs a package that is not installed. {remedy}") from None
    except ValueError as error:
        raise InputError(f"{url} cannot be opened: {error}.") from None


def exists(url: str) -> bool:
    fs, path = filesystem(url)
    return fs.exists(path)


def children(url: str) -> list[str]:
    """The sorted names in a folder; none if there is no such folder."""
    fs, path = filesystem(url)
    if not fs.isdir(path):
        return []
    return sorted(child.rstrip("/").rpartition("/")[2] for child in fs.ls(path, detail=False))


def require_folder(url: str) -> None:
    """Refuse, before any work is done, an output folder whose place a file has taken."""
    fs, path = filesystem(url)
    if fs.isfile(path):
        raise InputError(f"{url} is a file, but a folder is to be written there. Choose another name.")


def read_bytes(url: str) -> bytes:
    fs, path = filesystem(url)
    return fs.cat_file(path)


def write_bytes(url: str, content: bytes) -> None:
    """Write a file that is never seen in part. Object stores do that by themselves."""
    fs, path = filesystem(url)
    if not isinstance(fs, LocalFileSystem):
        fs.pipe_file(path, content)
        return
    draft = Path(path).with_name(f".{uuid.uuid4().hex}.partial")
    fs.pipe_file(str(draft), content)
    draft.replace(path)


def remove(url: str) -> None:
    """Delete a file or a whole folder, if it is there."""
    fs, path = filesystem(url)
    if fs.exists(path):
        fs.rm(path, recursive=True)
