"""The ledger: what became of each row that was given for a sample."""

from collections import Counter
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
import pandas as pd

from cupdask.errors import some_of
from cupdask.evidence.flags import Flag, Flags

Fate = Literal["used", "left_out", "implausible", "not_understood"]
"""Rows that are `implausible` are left out with a flag, and one that is `not_understood` refuses its sample."""

USED: Fate = "used"
LEFT_OUT: Fate = "left_out"
IMPLAUSIBLE: Fate = "implausible"
NOT_UNDERSTOOD: Fate = "not_understood"

GERMLINE = "germline or not somatic"
"""The reason for rows that may be inherited. They are counted and never listed, since relatives share them."""

REPEATED = "the row repeats another"

# The reasons for which a lab report's biopsy site and age are not used.
NO_SITE = "it is not one known site, or it may give a diagnosis"
NO_AGE = "a date is incomplete or does not begin with its year"

# A lab report with an entry for one of these reasons is flagged.
MAY_BE_INHERITED = "may be inherited, as no normal or trace tells"
INCOMPLETE = "the lab report shows that findings may be missing"
FAILED_ASSAY = "the assay failed the laboratory's quality control"
_REPORT_FLAGS = {
    MAY_BE_INHERITED: Flag(
        "tumour_only",
        "the lab report does not mark inherited variants, so only hot spots and marked drivers were used "
        "(for TSO500, also give the TMB trace file, under its original name)",
    ),
    INCOMPLETE: Flag("incomplete_report", INCOMPLETE),
    FAILED_ASSAY: Flag("failed_assay", f"{FAILED_ASSAY}: ask the laboratory for a new test", "refuse"),
}

MOST_LISTED = 20
"""So many of a sample's rows are listed for one reason, and the others only counted. Typed lines are all listed."""

COLUMNS = ["sample", "fate", "reason", "text", "read_as", "count"]
STORED_COLUMNS = {"kind": "str", "fate": "str", "reason": "str", "text": "str", "read_as": "str", "count": "int64"}
"""A block has one ledger for all kinds of evidence, and gives each entry's sample by its `row`."""

Column: TypeAlias = pd.Series | np.ndarray


def tally(samples: Column, reasons: Column | str = "", texts: Column | str = "", fate: Fate = LEFT_OUT) -> pd.DataFrame:
    """The ledger of some rows, with the `COLUMNS`. `reasons` and `texts` have a value for each row, or one for all.

    A row without a reason was used, and any other met this `fate`. A row with a text is listed by it. Rows that are
    alike in all of these share an entry, which has their `count`.
    """
    columns = [
        [column] * len(samples) if isinstance(column, str) else column.tolist() for column in (samples, reasons, texts)
    ]
    counts = Counter(zip(*columns, strict=True))
    entries = [
        (sample, fate if reason else USED, reason, "" if reason == GERMLINE else text, "", count)
        for (sample, reason, text), count in counts.items()
    ]
    return pd.DataFrame(entries, columns=COLUMNS)


def counts_by_reason(ledger: pd.DataFrame) -> Counter[str]:
    """How many rows were not used, for each reason."""
    counts = Counter[str]()
    for reason, count in zip(ledger["reason"].tolist(), ledger["count"].tolist(), strict=True):
        counts[reason] += count
    del counts[""]
    return counts


@dataclass(frozen=True)
class Entry:
    """`count` rows of one `kind` of evidence that met one `fate`, for one `reason`. `text` lists them, if it can."""

    kind: str
    fate: Fate
    reason: str
    text: str
    read_as: str
    count: int


def entries_by_sample(ledger: pd.DataFrame, n_samples: int) -> list[list[Entry]]:
    """A block's stored ledger as a list of entries for each sample."""
    entries: list[list[Entry]] = [[] for _ in range(n_samples)]
    for row, *entry in zip(*(ledger[name].tolist() for name in ("row", *STORED_COLUMNS)), strict=True):
        entries[row].append(Entry(*entry))
    return entries


def ledger_flags(ledger: pd.DataFrame, n_samples: int) -> Flags:
    """Notes for implausible evidence and for a lab report's limits, and a refusal where a line was not understood."""
    flags = Flags.none(n_samples)
    faults = ledger[ledger["fate"].isin([IMPLAUSIBLE, NOT_UNDERSTOOD]) | ledger["reason"].isin(_REPORT_FLAGS)]
    for row, entries in enumerate(entries_by_sample(faults, n_samples) if len(faults) else ()):
        causes = dict.fromkeys((entry.kind, entry.reason) for entry in entries if entry.fate != NOT_UNDERSTOOD)
        flags.by_sample[row] = tuple(
            _REPORT_FLAGS.get(reason) or Flag("implausible", f"{kind} not used: {reason}") for kind, reason in causes
        )
        if lines := [entry.text for entry in entries if entry.fate == NOT_UNDERSTOOD]:
            words = f"lines were not understood, so the findings are incomplete: {some_of(lines, MOST_LISTED)}"
            flags.by_sample[row] += (Flag("not_understood", words, "refuse"),)
    return flags
