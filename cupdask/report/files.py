"""Names for report files, and a record of which files in a folder are ours to replace."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Sequence

from cupdask import storage

_RECORD = ".written.json"
_LONGEST = 100
_PLAIN = re.compile(rf"[A-Za-z0-9_][A-Za-z0-9_.+-]{{0,{_LONGEST - 1}}}")
_RESERVED = re.compile(r"index|(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.I)  # ours, and Windows' devices


def report_names(ids: Sequence[str]) -> list[str]:
    """SAMPLE.html where that is safe on any disk. Otherwise, what is safe of the id, "~" and a digest of all of it."""
    spellings = Counter(sample.lower() for sample in ids)
    stems = (sample if _is_safe(sample) and spellings[sample.lower()] == 1 else _digested(sample) for sample in ids)
    return [f"{stem}.html" for stem in stems]


def _is_safe(sample: str) -> bool:
    return bool(_PLAIN.fullmatch(sample)) and not _RESERVED.fullmatch(sample)


def _digested(sample: str) -> str:
    readable = re.sub(r"[^A-Za-z0-9]+", "_", sample)[:60]
    return f"{readable}~{hashlib.sha256(sample.encode()).hexdigest()[:16]}"


def clear_folder(url: str) -> None:
    """Remove what an earlier run wrote into the folder, and the folder if nothing else is in it."""
    if not storage.exists(f"{url}/{_RECORD}"):
        return
    try:
        written = set(json.loads(storage.read_bytes(f"{url}/{_RECORD}")))
    except (ValueError, TypeError):
        written = set()
    present = set(storage.children(url)) - {_RECORD}
    if present <= written:
        storage.remove(url)
        return
    for name in (*(present & written), _RECORD):
        storage.remove(f"{url}/{name}")


def claim_folder(url: str, names: Sequence[str]) -> None:
    """Note the files before writing any, so that the next run can clear up even after a kill."""
    clear_folder(url)
    storage.write_bytes(f"{url}/{_RECORD}", json.dumps(list(names)).encode())
