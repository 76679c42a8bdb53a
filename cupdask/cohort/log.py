"""The cohort's log: uniquely named records, each written after the data that it names."""

import json
import re
import uuid
from datetime import UTC, datetime

from pydantic import ValidationError

from cupdask import __version__, storage
from cupdask.cohort.replay import in_order
from cupdask.cohort.schema import COMPACTION, FORMAT, FORMAT_VERSION, Record
from cupdask.errors import InputError

_METADATA = "zarr.json"
_CONFIRMED = "confirmed"
_RELIED_ON = "relied-on"
_SPARE_RECORD = f"{_RELIED_ON}/record"
_ROOT: dict[str, object] = {"format": FORMAT, "format_version": FORMAT_VERSION}
_NAME = re.compile(r"\d{8}T\d{12}-[0-9a-f]{8}")


def new_name() -> str:
    """A name that no other writer chooses, and that sorts by time."""
    return f"{datetime.now(UTC):%Y%m%dT%H%M%S%f}-{uuid.uuid4().hex[:8]}"


def is_cohort(url: str) -> bool:
    """Whether the folder is a cohort, of any format version."""
    return _METADATA in storage.children(url) and _attributes(url).get("format") == FORMAT


def format_version(url: str) -> int:
    """The version of a cohort's format, which is that of the newest release to have changed it."""
    return _attributes(url)["format_version"]


def found(url: str) -> None:
    """Make an empty cohort unless there is one. Every writer writes the same bytes, so they may race."""
    require_room(url)
    _write_skeleton(url)


def require_room(url: str) -> None:
    """Refuse a place that holds anything but a cohort."""
    storage.require_folder(url)
    if any(not name.startswith(".") for name in storage.children(url)) and not is_cohort(url):
        raise InputError(f"{url} holds other files and is not a cohort. Choose a new or empty folder.")


def _write_skeleton(url: str) -> None:
    if not is_cohort(url):
        write_group(url, _ROOT)
    for folder in ("data", "log"):
        if not storage.exists(f"{url}/{folder}/{_METADATA}"):
            write_group(f"{url}/{folder}")


def read_records(url: str) -> list[Record]:
    """Every published record but the compactions that are not confirmed, in the order in which they apply."""
    return in_order([record for record in read_published(url) if not is_proposal(url, record)])


def is_proposal(url: str, record: Record) -> bool:
    """Whether a record is that of a compaction which is not confirmed, and so means nothing."""
    return record.kind == COMPACTION and not storage.exists(f"{url}/log/{record.name}/{_CONFIRMED}/{_METADATA}")


def confirm(url: str, name: str) -> None:
    """Make a compaction's published record take effect, unless it has been discarded meanwhile."""
    write_group(f"{url}/log/{name}/{_CONFIRMED}")


def read_published(url: str) -> list[Record]:
    """Every published record, by name."""
    if not is_cohort(url):
        raise InputError(f"There is no cohort at {url}. Make one with cupdask ingest.")
    version = format_version(url)
    if version > FORMAT_VERSION:
        raise InputError(
            f"{url} has cohort format {version}, but cupdask {__version__} reads up to {FORMAT_VERSION}. "
            "Upgrade cupdask."
        )
    records = []
    for name in _members(f"{url}/log"):
        try:
            records.append(Record.model_validate(_attributes(f"{url}/log/{name}")))
        except FileNotFoundError:
            continue  # not published yet, or just retracted
        except ValidationError:
            raise _damaged(f"{url}/log/{name}") from None
    return records


def publish(url: str, record: Record) -> None:
    """Add a record to the log, which makes its data part of the cohort."""
    _write_skeleton(url)  # a first ingest that failed beside this one may have taken it away
    if format_version(url) < FORMAT_VERSION:
        write_group(url, _ROOT)
    write_group(f"{url}/log/{record.name}", record.model_dump(mode="json"))


def discard(url: str, name: str) -> None:
    """Retract a record, if it was published, and delete the data written for it."""
    storage.remove(f"{url}/log/{name}")
    storage.remove(f"{url}/data/{name}")


def rely_on(url: str, record: Record) -> None:
    """Say that a confirmed compaction's blocks are about to become the only copy. See `discard_abandoned`."""
    write_group(f"{url}/data/{record.name}/{_RELIED_ON}")
    if not storage.exists(f"{url}/log/{record.name}/{_METADATA}"):
        raise InputError(f"Another command changed {url} meanwhile. No sample is lost. Run this one again.")
    write_group(f"{url}/data/{record.name}/{_SPARE_RECORD}", record.model_dump(mode="json"))


def discard_abandoned(url: str, name: str) -> None:
    """Discard another command's work, unless it was a compaction that has been confirmed and relied on meanwhile.

    This retracts and then looks for the reliance, while `rely_on` does the reverse. So at least one sees the other.
    If it is killed before it has put back what it retracted, `restore_retracted` does so.
    """
    record = next((one for one in read_published(url) if one.name == name), None)
    if not storage.exists(relied_on := f"{url}/data/{name}/{_RELIED_ON}/{_METADATA}"):
        storage.remove(f"{url}/log/{name}")
    if not storage.exists(relied_on):
        storage.remove(f"{url}/data/{name}")
    elif record:
        confirm(url, name)
        publish(url, record)


def restore_retracted(url: str) -> None:
    """Publish again, from its spare record, any compaction that is relied on but is missing from the log."""
    published = {record.name for record in read_published(url)}
    for name in set(data_folders(url)) - published:
        if storage.exists(f"{url}/data/{name}/{_SPARE_RECORD}/{_METADATA}"):
            confirm(url, name)
            publish(url, Record.model_validate(_attributes(f"{url}/data/{name}/{_SPARE_RECORD}")))


def unmark(url: str, name: str) -> None:
    """Tell the writer of a data folder, if it is still alive, that it may no longer publish."""
    storage.remove(f"{url}/data/{name}/{_METADATA}")


def is_marked(url: str, name: str) -> bool:
    """Whether the writer of a data folder may still publish."""
    return storage.exists(f"{url}/data/{name}/{_METADATA}")


def marker(url: str, name: str) -> dict:
    """The attributes of a data folder; none if it has lost its marker."""
    try:
        return _attributes(f"{url}/data/{name}")
    except FileNotFoundError:
        return {}


def remove_if_empty(url: str) -> None:
    """Delete a cohort that has neither a record nor a writer at work."""
    if not _members(f"{url}/log") and not data_folders(url):
        storage.remove(url)


def data_folders(url: str) -> list[str]:
    """The names of the records that have data, published or not."""
    return _members(f"{url}/data")


def write_group(url: str, attributes: dict[str, object] | None = None) -> None:
    """Write a Zarr group in one atomic step. zarr's own calls look first, and fail when two writers race."""
    metadata = {"zarr_format": 3, "node_type": "group", "attributes": attributes or {}}
    storage.write_bytes(f"{url}/{_METADATA}", json.dumps(metadata, indent=1).encode())


def _members(url: str) -> list[str]:
    return [name for name in storage.children(url) if _NAME.fullmatch(name)]


def _attributes(url: str) -> dict:
    try:
        return json.loads(storage.read_bytes(f"{url}/{_METADATA}")).get("attributes", {})
    except ValueError:
        raise _damaged(url) from None


def _damaged(url: str) -> InputError:
    return InputError(f"{url}/{_METADATA} is damaged. Restore the cohort from a copy.")
