"""What `explain` says of mutations: a lasso's odds ratios, and how often a cohort's variants recur.

The odds ratio for one SD of column j is exp(sd_j (w_jk - w_jr)), for type k against the reference r.
The w are the lasso's coefficients, and the SD is that of the training tumours.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from string import ascii_lowercase

import numpy as np
import pandas as pd

from cupdask.cluster.executor import Executor
from cupdask.cohort.mutations import KEY_LIMIT, CallFilter, passing
from cupdask.cohort.selection import Selection
from cupdask.evidence.columns import Columns
from cupdask.evidence.kinds import SEGMENTS
from cupdask.evidence.views import DNA
from cupdask.modalities.dna.explaining import DnaBackground
from cupdask.modalities.dna.features.gene_parts import PART
from cupdask.modalities.dna.features.segment_profile import REGIONS
from cupdask.models.store.folder import SavedModel
from cupdask.numerics.arrays import FloatArray, IntArray

_GENE_WORDS = {
    "mutated": "{}",
    "truncated": "{} truncated",
    "in_frame": "{} with an in-frame indel",
    "amplified": "{} amplified",
    "deleted": "{} deleted",
    "fusion": "{} fusion",
    PART: "{} mutated",
}
# Numbers of COSMIC signatures. The hidden-genome paper names these groups, but does not list their members.
SIGNATURE_GROUPS = {"APOBEC": (2, 13), "MMR": (6, 15, 20, 26), "POLE": (10,), "Smoking": (4,), "UV": (7,)}

_CALLS_PER_TASK = 10_000_000


@dataclass(frozen=True)
class OddsRatios:
    """A lasso's odds ratios. `contrasts` are the coefficients less the reference's."""

    contrasts: FloatArray
    classes: tuple[str, ...]
    columns: Columns
    background: DnaBackground

    @classmethod
    def of(cls, saved: SavedModel, reference: str | None) -> "OddsRatios | None":
        """Without a `reference`, against the mean of all types. An ensemble's are those of its richest lasso."""
        dna, classes = saved.model.dna, saved.model.classes
        if not dna or not dna.lasso or not saved.background.by_modality[DNA]:
            return None
        coef = dna.lasso.richest.coef.astype(float)
        if reference is None:
            contrasts = coef - coef.mean(axis=1, keepdims=True)
        else:
            place = classes.index(reference)
            contrasts = np.delete(coef - coef[:, [place]], place, axis=1)
        others = tuple(name for name in classes if name != reference)
        return cls(contrasts, others, dna.featuriser.columns, saved.background.by_modality[DNA])

    def variants(self) -> pd.DataFrame:
        rows = self._rows("variant")
        columns = [self.columns[row] for row in rows]
        labels = pd.Series([column.label for column in columns], dtype=object)
        placed = [f"{column.label} ({column.name})" for column in columns]
        return self._of_rows("variant", labels.mask(labels.duplicated(keep=False), pd.Series(placed)).tolist(), rows)

    def genes(self) -> pd.DataFrame:
        rows = self._rows(*_GENE_WORDS)
        columns = [self.columns[row] for row in rows]
        names = [
            _GENE_WORDS[one.kind].format(one.label) + " (by segments)" * (one.block == SEGMENTS) for one in columns
        ]
        return self._of_rows("gene", names, rows)

    def regions(self) -> pd.DataFrame:
        """The copy number of the stretches into which the chromosomes' arms are cut."""
        rows = self._rows("region")
        names = {(region.arm, region.part): str(region) for region in REGIONS}
        return self._of_rows("region", [names[self.columns[row].name, self.columns[row].part] for row in rows], rows)

    def signature_groups(self, signatures: Mapping[str, FloatArray]) -> pd.DataFrame:
        """A group with mean weights v has the effect v'w, times the SD of the spectrum's projection on v."""
        channels, effects = self.contrasts[self.columns.kinds == "channel"], {}
        for group, numbers in SIGNATURE_GROUPS.items():
            if members := [
                signature for name, signature in signatures.items() if int(name.rstrip(ascii_lowercase)) in numbers
            ]:
                weights = np.mean(members, axis=0)
                effects[group] = weights @ channels * np.sqrt(max(weights @ self.background.covariance @ weights, 0))
        logs = np.reshape(list(effects.values()), (-1, len(self.classes)))
        return self._table("signature_group", list(effects), logs)

    def _rows(self, *kinds: str) -> list[int]:
        """The columns that the lasso kept."""
        return np.flatnonzero(np.isin(self.columns.kinds, kinds) & self.contrasts.any(axis=1)).tolist()

    def _of_rows(self, heading: str, names: list[str], rows: list[int]) -> pd.DataFrame:
        return self._table(heading, names, self.contrasts[rows] * self.background.sd[rows, None])

    def _table(self, heading: str, names: list[str], logs: FloatArray) -> pd.DataFrame:
        table = pd.DataFrame(np.exp(logs), pd.Index(names, object, name=heading), list(self.classes))
        return table.iloc[np.argsort(-logs.max(axis=1), kind="stable")]


@dataclass(frozen=True)
class Recurrence:
    """`variants[r]` are seen in exactly r tumours. Of each tumour's `calls`, no other patient has `unseen`."""

    variants: dict[int, int]
    calls: IntArray
    unseen: IntArray


def recurrence(selection: Selection, patients: IntArray, call_filter: CallFilter, executor: Executor) -> Recurrence:
    """Each task takes a range of the variants' keys, so that no process holds them all."""
    n_ranges = 1 + sum(block.entry.n_calls for block in selection.blocks) // _CALLS_PER_TASK
    ranges = list(pairwise(KEY_LIMIT * part // n_ranges for part in range(n_ranges + 1)))
    parts = executor.map(
        _count, ranges, executor.put(selection), executor.put(patients), call_filter, stage="Counting variants"
    )
    variants = sum((Counter(part.variants) for part in parts), Counter[int]())
    calls, unseen = np.sum([(part.calls, part.unseen) for part in parts], axis=0)
    return Recurrence(dict(sorted(variants.items())), calls, unseen)


def _count(bounds: tuple[int, int], selection: Selection, patients: IntArray, call_filter: CallFilter) -> Recurrence:
    pieces, first = [], 0
    for block in selection.blocks:
        variants = passing(block.read_variants(["key"]), call_filter)
        variants = variants[variants["key"].between(bounds[0], bounds[1] - 1)]
        pieces.append(pd.DataFrame({"key": variants["key"], "row": variants["row"] + first}))
        first += len(block)
    calls = pd.concat(pieces, ignore_index=True)
    rows, carriers = calls["row"].to_numpy(), calls.assign(patient=patients[calls["row"]]).groupby("key")["patient"]
    private = (carriers.transform("min") == carriers.transform("max")).to_numpy()
    counts = carriers.size().value_counts().to_dict()
    return Recurrence(counts, np.bincount(rows, minlength=first), np.bincount(rows[private], minlength=first))
