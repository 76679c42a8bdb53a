"""The tables and the conclusion of a trained model's validation dossier.

A binomial interval needs independent cases, and one patient's tumours are not. So the flow and the list of wrong
calls have every tumour, but each row of figures counts a patient once, by the first of their tumours in that row.
"""

import hashlib
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from cupdask.calibration.calibration import PRECISION
from cupdask.cohort.schema import COMPACTION, WITHDRAWAL
from cupdask.cohort.store import Cohort
from cupdask.errors import counted
from cupdask.evaluation.binomial import OPEN, SHORT, SHOWN, Share
from cupdask.evaluation.outcomes import (
    LABEL_KINDS,
    LEFT_OUT,
    NORMAL,
    OF_GROUP,
    OF_OTHER,
    OF_TYPE,
    RIGHT,
    WRONG,
)
from cupdask.evidence.kinds import words_for
from cupdask.models.predictions import REFUSED, UNSURE
from cupdask.models.store.folder import SavedModel
from cupdask.sampling.labels import OTHER

FEWEST_PATIENTS = 20  # a share of fewer says too little to be printed
LABEL_MAP, PRIORS = "Label map", "Priors"  # inputs that are no part of the cohort
TABLES = ("flow", "summary", "by_type", "by_stratum", "inputs", "samples")

_MOST_NAMED = 6
_AIM = f"{PRECISION:.0%}"
_NO_AIM = {"aim": "", "more_right_calls": None}  # of a row in which no call can count as right


@dataclass(frozen=True)
class Dossier:
    """One model's test on one cohort.

    `outcomes` and `strata` have a row for each of the cohort's samples. `blinded` has the outcomes without the sheet's
    histologies and differentials, if the model used any. `digests` are of the label map and the priors.
    """

    saved: SavedModel
    version: str
    cohort: Cohort
    outcomes: pd.DataFrame
    blinded: pd.DataFrame | None
    strata: pd.DataFrame
    digests: Mapping[str, str]

    @cached_property
    def tested(self) -> pd.DataFrame:
        """The tumours that were not left out."""
        return self.outcomes[self.outcomes["left_out"] == ""]

    @cached_property
    def counted(self) -> pd.DataFrame:
        """The first of them for each patient."""
        return self.tested.drop_duplicates("patient")

    @property
    def samples(self) -> pd.DataFrame:
        """Every sample's outcome and strata, from which any figure can be counted again."""
        return self.outcomes.assign(counted=self.outcomes.index.isin(self.counted.index)).join(self.strata)

    @cached_property
    def wrong_calls(self) -> pd.DataFrame:
        """Every wrong call, with those of a patient's further tumours and of normal tissue."""
        return self.samples[self.outcomes["outcome"] == WRONG].sort_values(["label", "call"], kind="stable")

    @cached_property
    def flow(self) -> pd.DataFrame:
        """A row for each step. Its samples are also counted by their kind of label, and once for each patient."""
        everyone, tested = self.outcomes, self.tested
        left_out, refused = everyone[everyone["left_out"] != ""], tested[tested["outcome"] == REFUSED]
        steps = [
            ("given", "", everyone),
            ("left_out", "", left_out),
            *(("left_out", reason, left_out[left_out["left_out"] == reason]) for reason in LEFT_OUT),
            ("tested", "", tested),
            (REFUSED, "", refused),
            *((REFUSED, code, rows) for code, rows in refused.groupby("refusal")),
            (UNSURE, "", tested[tested["outcome"] == UNSURE]),
            ("called", "", _calls(tested)),
            *((outcome, "", tested[tested["outcome"] == outcome]) for outcome in (RIGHT, WRONG)),
        ]
        table = []
        for step, reason, rows in steps:
            counts = {f"labelled_{kind}": (rows["label_kind"] == kind).sum() for kind in LABEL_KINDS}
            counts["patients"] = rows.index.isin(self.counted.index).sum()
            is_tested = step not in ("given", "left_out")
            table.append({"step": step, "reason": reason, "samples": len(rows), **(counts if is_tested else {})})
        return pd.DataFrame(table).convert_dtypes()

    @cached_property
    def summary(self) -> pd.DataFrame:
        """The figures of all the patients, and of the parts that show what those figures owe to the cohort."""
        tested, parts = self.tested, {"All tested patients": self.tested}
        if self.blinded is not None:
            parts["With histologies and differentials hidden"] = self.blinded.loc[tested.index]
        if self._dominant and len(others := tested[tested["label"] != self._dominant]):
            parts[f"Without {self._dominant}"] = others
        if tested["label_kind"].nunique() > 1:
            for kind, words in LABEL_KINDS.items():
                parts[f"Label: {words.lower()}"] = tested[tested["label_kind"] == kind]
        normals = self.outcomes[self.outcomes["left_out"] == NORMAL]
        parts["Normal tissue, counted apart"] = normals[normals["outcome"] != ""]
        return _table([{"part": name, **_figures(rows)} for name, rows in parts.items() if len(rows)])

    @cached_property
    def by_type(self) -> pd.DataFrame:
        """Each of the model's types: the sensitivity among its patients, and the precision of the calls that name it.

        A call within a tumour's group may still be the wrong type, so it is `unconfirmed`, and counts in neither.
        Without a patient of the type only wrong calls can count, so the aim is not judged.
        `found_blinded` is `found` without the histologies and differentials.
        """
        table, tumours = [], self.tested.drop_duplicates(["patient", "label"])
        for name in (name for name in self.saved.model.classes if name != OTHER):
            patients = tumours[tumours["label"] == name]
            calls = tumours[tumours["call"] == name].drop_duplicates("patient")
            unconfirmed = (calls["label_kind"] == OF_GROUP) & (calls["outcome"] == RIGHT)
            found = Share(int((patients["outcome"] == RIGHT).sum()), len(patients))
            blinded = {}
            if self.blinded is not None:
                blinded["found_blinded"] = _precision(self.blinded.loc[patients.index]).hits
            table.append(
                {
                    "type": name,
                    "patients": found.total,
                    "found": found.hits,
                    **_share_columns("sensitivity", found),
                    **blinded,
                    **_call_columns(_precision(calls[~unconfirmed])),
                    **({} if found.total else _NO_AIM),
                    "unconfirmed": int(unconfirmed.sum()),
                }
            )
        return _table(table).sort_values(["patients", "calls"], ascending=False, kind="stable")

    @cached_property
    def groups(self) -> dict[str, dict[str, Any]]:
        """Each label that was taken as a group: the model's types in it, and its patients, calls and right calls."""
        model, groups = self.saved.model, {}
        tumours = self.tested[self.tested["label_kind"] == OF_GROUP].drop_duplicates(["patient", "label"])
        for label, patients in tumours.groupby("label"):
            types = [name for name in model.classes if label in model.types.groups.get(name, ())]
            calls = _precision(patients)
            groups[str(label)] = {
                "types": types,
                "patients": len(patients),
                "calls": calls.total,
                "right_calls": calls.hits,
            }
        return groups

    @cached_property
    def by_stratum(self) -> pd.DataFrame:
        """The figures for each group of each stratum, with its commonest label, which often explains them."""
        table = []
        for by, groups in self.strata.loc[self.tested.index].items():
            for group, rows in self.tested.groupby(groups):
                labels = rows.drop_duplicates("patient")["label"].value_counts()
                commonest = {"commonest_label": labels.index[0], "with_that_label": labels.iloc[0]}
                table.append({"by": by, "group": group, **_figures(rows), **commonest})
        return _table(table)

    @cached_property
    def inputs(self) -> pd.DataFrame:
        """Each input's kind, size and digest. Files' names may hold personal details, so none is given."""
        cohort, batches = self.cohort, self.cohort.batch_of_samples
        table: list[tuple[str, int | None, str, str]] = []
        for record in (record for record in cohort.records if record.kind != COMPACTION):
            if record.kind == "batch":
                measured = cohort.measured[(batches == record.name).to_numpy()]
                holds = ", ".join(f"{words_for(str(kind))} {n:,}" for kind, n in measured.sum().items() if n)
                table.append(("Batch of files", len(measured), holds, record.files or ""))
            elif record.kind == WITHDRAWAL:
                table.append(("Withdrawal of patients", None, "", ""))
            else:
                columns = dict.fromkeys(column for changed in record.corrected.values() for column in changed)
                table.append(("Correction of the sheet", len(record.corrected) or None, ", ".join(columns), ""))
        sheet = hashlib.sha256(cohort.samples.to_csv(index=False, lineterminator="\n").encode()).hexdigest()
        table.append(("Sheet as tested", len(cohort.samples), "", sheet))
        table += [(kind, None, "", digest) for kind, digest in self.digests.items()]
        return pd.DataFrame(table, columns=["input", "samples", "holds", "digest"]).astype({"samples": "Int64"})

    @property
    def untested_types(self) -> list[str]:
        """The model's types of which no tumour was tested, even as one of a group."""
        in_groups = {name for group in self.groups.values() for name in group["types"]}
        return sorted(set(self.by_type["type"][self.by_type["patients"] == 0]) - in_groups)

    @property
    def precision(self) -> Share:
        """The right calls among all calls: with the pathologist's opinions or without, whichever proves less."""
        shares = [_precision(self.counted)]
        if self.blinded is not None:
            shares.append(_precision(self.blinded.loc[self.counted.index]))
        return max(shares, key=lambda one: math.inf if (more := one.more_hits_to_show(PRECISION)) is None else more)

    @property
    def conclusion(self) -> str:
        """Whether the aim for calls is shown, and if it is still open, how many more cases would show it."""
        share, n_patients = self.precision, len(self.counted)
        more, at_this_rate = share.more_hits_to_show(PRECISION), share.more_cases_to_show(PRECISION)
        opening = f"Of {counted(n_patients, 'patient')},"
        if share != _precision(self.counted):
            opening += " with histologies and differentials hidden,"
        if not share.total:
            return f"{opening} none got a call. Showing {_AIM} would take {more} calls, all right."
        found = (
            f"{opening} {share.total:,} got a call, and {share.hits:,} of those calls "
            f"{'was' if share.hits == 1 else 'were'} right (95% interval {interval_text(share)})."
        )
        if more is None:
            return f"{found} The whole interval is below {_AIM}, so more cases like these are not likely to show it."
        if not more:
            return f"{found} The whole interval is at or above {_AIM}."

        def calls_and_patients(n_calls: int) -> str:
            patients = counted(math.ceil(n_calls * n_patients / share.total), "more patient")
            return f"{counted(n_calls, 'more call')} (about {patients})"

        found += f" Showing {_AIM} would take {calls_and_patients(more)}, if all were right."
        if at_this_rate is None:
            return f"{found} At the present rate of wrong calls, more cases would not show it."
        if at_this_rate > more:
            return f"{found} At the present rate of wrong calls, it would take {calls_and_patients(at_this_rate)}."
        return found

    @property
    def cautions(self) -> list[str]:
        """What a reader must know before trusting the conclusion."""
        return list(self._cautions())

    def record(self) -> dict[str, Any]:
        """The dossier's entry in metrics.json."""
        share = self.precision
        return {
            "model_version": self.version,
            "patients": len(self.counted),
            "calls": share.total,
            "right_calls": share.hits,
            "interval": list(share.interval),
            "aim": share.against(PRECISION),
            "more_right_calls": share.more_hits_to_show(PRECISION),
            "more_calls_at_this_rate": share.more_cases_to_show(PRECISION),
            "conclusion": self.conclusion,
            "cautions": self.cautions,
            "untested_types": self.untested_types,
            "groups": self.groups,
        }

    @cached_property
    def _dominant(self) -> str | None:
        """The label of more than half of the patients, if there is one."""
        shares = self.counted["label"].value_counts(normalize=True)
        return shares.index[0] if shares.iloc[0] > 0.5 else None

    def _cautions(self) -> Iterator[str]:
        first, sheet, sizes = self.counted, self.cohort.samples, self.by_type["patients"]
        of_all = f"of {counted(len(first), 'patient')}"
        if (sizes < FEWEST_PATIENTS).any():
            n_in_groups = (sizes == 0).sum() - len(self.untested_types)
            in_groups = f" Another {n_in_groups} {'was' if n_in_groups == 1 else 'were'} tested only within a group."
            yield (
                f"Of the model's {len(sizes)} types, {(sizes < FEWEST_PATIENTS).sum()} had fewer than "
                f"{FEWEST_PATIENTS} patients here, and {len(self.untested_types)} of those had none."
                f"{in_groups if n_in_groups else ''} The conclusion does not vouch for them."
            )
        if self.groups:
            labels = [f"{label} ({counted(group['patients'], 'patient')})" for label, group in self.groups.items()]
            yield f"Labels taken as groups of types, within which any call counts as right: {_listed(labels)}."
        if self._dominant:
            is_dominant = first["label"] == self._dominant
            others = _precision(self.tested[self.tested["label"] != self._dominant].drop_duplicates("patient"))
            proof = "shows" if others.against(PRECISION) == SHOWN else "does not show"
            yield f"{self._dominant} is the label of {is_dominant.sum():,} {of_all}, and dominates the figures." + (
                f" Without it, {others.hits:,} of {counted(others.total, 'call')} were right, which {proof} {_AIM}."
                if others.total
                else ""
            )
        types, groups = (table[table["aim"] == SHORT] for table in (self.by_type, self.by_stratum))
        if short := [*("type " + types["type"]), *(groups["by"] + " " + groups["group"])]:
            yield f"Calls fall short of {_AIM} for: {_listed(short)}."
        if len(absent := self.by_type[(sizes == 0) & (self.by_type["calls"] > 0)]):
            named = [f"{name} ({counted(n, 'call')})" for name, n in zip(absent["type"], absent["calls"], strict=True)]
            yield f"Wrong calls named types that no patient here is labelled with: {_listed(named)}."
        if not (first["label_kind"] == OF_OTHER).any():
            yield "No patient had a type that the model lacks. Such tumours occur in practice, and any call is wrong."
        is_metastasis = sheet["sample_type"] == "metastasis"
        if 2 * (n_metastases := is_metastasis[first.index].sum()) < len(first):
            n_later = self.tested["patient"][is_metastasis[self.tested.index]].nunique() - n_metastases
            later = f" ({n_metastases + n_later:,} with further tumours, as under “By sample type”)" * bool(n_later)
            yield (
                f"The tumour that counts is a known metastasis for {n_metastases:,} {of_all}{later}. "
                "Cancers of unknown primary are metastases, and may be harder."
            )
        if n_further := len(self.tested) - len(first):
            every_call = _precision(self.tested)
            yield (
                f"Each patient counts once, which sets aside {counted(n_further, 'further tumour')}. "
                f"Among all tested tumours, {every_call.hits:,} of {counted(every_call.total, 'call')} were right."
            )
        if (sheet["patient"] == sheet["sample"]).all():
            yield "The sheet has each sample as its own patient. If any shared one, the intervals are too narrow."
        if self.blinded is not None:
            yield (
                "A histology or differential gives the origin away if it was written once that was known. The tables "
                "use them, except where they say so. With both hidden, "
                f"{_precision(self.blinded.loc[first.index]).hits:,} patients get a right call, against "
                f"{_precision(first).hits:,}. The conclusion takes whichever test proves less."
            )
        if PRIORS in self.digests:
            yield "The model was given --priors. If they were counted from these cases, the figures are too good."
        if any("cancer_type" in columns for one in self.cohort.records for columns in one.corrected.values()):
            yield "Labels were corrected after ingest. If the model's answers prompted that, the figures are too good."


def interval_text(share: Share) -> str:
    """The interval in percent, rounded outwards, so that 94.96% is never printed as 95.0%."""
    low, high = share.interval
    return f"{math.floor(low * 1000) / 10:.1f}\N{EN DASH}{math.ceil(high * 1000) / 10:.1f}%"


def _listed(rows: list[str]) -> str:
    return "; ".join(rows[:_MOST_NAMED]) + f"; and {len(rows) - _MOST_NAMED} more rows below" * (
        len(rows) > _MOST_NAMED
    )


def _calls(tumours: pd.DataFrame) -> pd.DataFrame:
    return tumours[tumours["outcome"].isin([RIGHT, WRONG])]


def _precision(tumours: pd.DataFrame) -> Share:
    return Share(int((tumours["outcome"] == RIGHT).sum()), len(_calls(tumours)))


def _figures(tumours: pd.DataFrame) -> dict[str, Any]:
    first = tumours.drop_duplicates("patient")
    precision = _precision(first)
    call_columns = _call_columns(precision)
    if call_columns["aim"] == OPEN and not first["label_kind"].isin([OF_TYPE, OF_GROUP]).any():
        call_columns |= _NO_AIM
    return {
        "patients": len(first),
        **{outcome: int((first["outcome"] == outcome).sum()) for outcome in (REFUSED, UNSURE)},
        **call_columns,
        **_share_columns("share_called", Share(precision.total, len(first))),
        **_share_columns("sensitivity", Share(precision.hits, len(first))),
    }


def _call_columns(precision: Share) -> dict[str, Any]:
    return {
        "calls": precision.total,
        "right_calls": precision.hits,
        **_share_columns("precision", precision),
        "aim": precision.against(PRECISION),
        "more_right_calls": precision.more_hits_to_show(PRECISION),
    }


def _share_columns(name: str, share: Share) -> dict[str, float]:
    low, high = share.interval if share.total else (math.nan, math.nan)
    return {name: share.value, f"{name}_low": low, f"{name}_high": high}


def _table(rows: list[dict[str, Any]]) -> pd.DataFrame:
    return pd.DataFrame(rows).astype({"more_right_calls": "Int64"})
