"""The relabel and withdraw commands: correct or erase a cohort's samples."""

import logging
from difflib import get_close_matches

import numpy as np
import pandas as pd

from cupdask.cohort.editing import change, commit, erase_patients, recover, with_sheet
from cupdask.cohort.log import digests_of_rows, id_digests
from cupdask.cohort.schema import Record
from cupdask.cohort.store import Cohort, read_cohort
from cupdask.commands import RelabelOptions, WithdrawOptions, command
from cupdask.errors import InputError, some_of
from cupdask.readers.clinical.sheet import read_given_columns
from cupdask.readers.text.cells import label_key

# Folds and reserved patients rest on `patient`, and the other two only matched files to samples.
_FIXED = ("patient", "dna_sample", "rna_sample")

logger = logging.getLogger(__name__)


@command
def relabel(options: RelabelOptions) -> dict[str, int]:
    """Replace the listed samples' cells in the columns that the sheet has, and count the changes in each.

    An empty cell makes the value unknown. No evidence is rewritten.
    """
    opened, given = recover(options.cohort), read_given_columns(options.samples)
    if "sample" not in given or len(given.columns) < 2:
        raise InputError(f"{options.samples} needs a 'sample' column and one to correct, such as 'cancer_type'.")
    rows = _rows_of(given["sample"], opened, options.samples)
    old = opened.samples.reindex(columns=opened.samples.columns.union(given.columns, sort=False), fill_value="")
    new = old.copy()
    for column in given:
        if column not in _FIXED:
            new.loc[rows, column] = given[column].to_numpy()
        elif (differs := (given[column] != "") & (given[column] != old[column].to_numpy()[rows])).any():
            raise InputError(
                f"{options.samples} changes the {column} of {some_of(given['sample'][differs])}, which relabel cannot. "
                "Withdraw the patient, and ingest the samples again."
            )
    changed, everyone = new != old, opened.as_stored()
    pieces = zip(everyone.blocks, everyone.split(np.arange(len(new))), strict=True)
    revisions = [(block, new.iloc[in_block]) for block, in_block in pieces if changed.iloc[in_block].any(axis=None)]
    if revisions:
        edited = changed[changed.any(axis=1)]
        digests = id_digests("sample", new["sample"][edited.index])
        corrected = {one: tuple(edited.columns[cells]) for one, cells in zip(digests, edited.to_numpy(), strict=True)}
        with change(opened, "relabel") as name:
            blocks = tuple(with_sheet(block, sheet, name) for block, sheet in revisions)
            commit(
                opened,
                Record(name=name, sequence=opened.next_sequence, kind="relabel", corrected=corrected, blocks=blocks),
            )
    _point_out_new_types(old["cancer_type"], new["cancer_type"])
    return {column: int(count) for column, count in changed.sum().items() if count}


@command
def withdraw(options: WithdrawOptions) -> dict[str, int]:
    """Erase all samples of the patients that a sheet names, in its `sample` or `patient` column, and count them.

    Only the blocks that held them are rewritten, here and in the copies of the cohort that a job set aside.
    Models and results made earlier are not touched.
    If it is interrupted, the next command that changes the cohort finishes it.
    """
    opened, given = read_cohort(options.cohort, with_vote=True), read_given_columns(options.samples)
    column = "sample" if "sample" in given else "patient"
    named, samples_held = given[column], opened.samples
    withdrawn = {digest for record in opened.records for digest in record.withdrawn}
    is_gone = pd.Index(id_digests(column, named)).isin(withdrawn)
    _require_known(named[~named.isin(samples_held[column]) & ~is_gone], opened, options.samples)
    if n_earlier := int((~named.isin(samples_held[column])).sum()):
        logger.info(f"Withdrawn earlier: {n_earlier:,} of the {column}s named.")
    patients = samples_held["patient"][samples_held[column].isin(named)]
    leaving = samples_held["patient"].isin(patients).to_numpy()
    if len(named):
        erase_patients(options.cohort, digests_of_rows(samples_held[leaving]).union(id_digests(column, named)))
    return {"patients": patients.nunique(), "samples": int(leaving.sum())}


def _point_out_new_types(old: pd.Series, new: pd.Series) -> None:
    """A slip of the keyboard would otherwise become a class of its own."""
    spellings = {label_key(name): name for name in old.unique() if name}
    for key, name in {label_key(name): name for name in new.unique() if name}.items():
        if key not in spellings:
            nearest = "".join(
                f" Did you mean {spellings[near]!r}?" for near in get_close_matches(key, list(spellings), 1)
            )
            logger.warning(f"The cancer type {name!r} is new to this cohort.{nearest}")


def _rows_of(ids: pd.Series, cohort: Cohort, source: str) -> np.ndarray:
    rows = pd.Index(cohort.samples["sample"]).get_indexer(ids)
    _require_known(ids[rows < 0], cohort, source)
    return rows


def _require_known(unknown: pd.Series, cohort: Cohort, source: str) -> None:
    if len(unknown):
        raise InputError(f"{source} names {some_of(unknown)}, which {cohort.url} does not hold. Nothing was changed.")
