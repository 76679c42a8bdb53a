"""The modality of typed findings. It answers for a sample that has a laboratory's report, but no file of mutations."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import ClassVar

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from cupdask.cohort.selection import Evidence
from cupdask.errors import some_of
from cupdask.evidence.flags import Flags
from cupdask.evidence.kinds import COPY_NUMBER, FINDINGS, FUSIONS, MUTATIONS, SEGMENTS
from cupdask.evidence.views import views_of
from cupdask.learners.member import Member
from cupdask.modalities.dna.features.design import Design
from cupdask.modalities.findings.features import FindingsFeaturiser, counted_as_typical
from cupdask.modalities.findings.listing import ALWAYS_DRIVERS, FIELDS, Lister
from cupdask.modalities.modality import Effects, Explainer, Modality, Opinion, summed_effects
from cupdask.numerics.arrays import FloatArray
from cupdask.readers.findings.alterations import Alteration
from cupdask.readers.findings.changes import codon_of
from cupdask.readers.findings.tables import finding_name
from cupdask.readers.vocabulary import AMPLIFICATION, FUSION, LOSS
from cupdask.sampling.masking import Masking

_FILES = FUSIONS, SEGMENTS, COPY_NUMBER

# Half of MSK-IMPACT's tumours set these limits. They had at most 455 mutations, 6 at common hot spots, 2 at one codon.
_MOST_KNOWN = 500
_MOST_LISTED = 1000  # with the genes that the model does not know
_MOST_AT_HOT_SPOTS = 10
_MOST_AT_ONE_CODON = 3
_COMMON_HOT_SPOT = 0.001  # the least share of the training tumours with a change there

# By a column's kind: what the list lacks if that column is 0. The finer columns of a mutated gene go with "mutated".
_LACKING = {"mutated": "mutation", "amplified": "amplification", "deleted": "loss", "fused": "fusion"}
_LACKING |= {"promoter": "promoter mutation"}
_OF_MUTATIONS = ("truncated", "in_frame", "stretch", "codon", "variant")
_EXACT = ("variant", "amplified", "deleted", "fusion", "rearranged")


@dataclass(frozen=True)
class Listed(Modality):
    """The fitted members that read lists of findings.

    `usual` is each column's mean in training. `carried`, (n_columns, n_classes), is the share of each type with it.
    It `reads_files` of fusions and copy number as further lines of the list, unless it is of format 2.
    """

    featuriser: FindingsFeaturiser
    members: Mapping[str, Member]
    lister: Lister
    usual: FloatArray
    carried: FloatArray
    reads_files: bool = True

    words: ClassVar[str] = "findings"
    source: ClassVar[str] = "DNA"

    @cached_property
    def needs(self) -> tuple[str, ...]:
        """A file counts only if the model learnt from the kind of event that it holds."""
        events = {column.name for column in self.featuriser.each if column.kind == "event"}
        knows_copies = not events.isdisjoint([AMPLIFICATION, LOSS])
        is_read = {
            FUSIONS: FUSION in events,
            SEGMENTS: knows_copies and bool(self.lister.segments.genes),
            COPY_NUMBER: knows_copies,
        }
        return (FINDINGS, *(kind for kind in _FILES if self.reads_files and is_read[kind]))

    def has_evidence(self, evidence: Evidence) -> bool:
        return bool(evidence.has(FINDINGS).any())

    def explainer(self, evidence: Evidence, background: None) -> Explainer:
        return _ListExplainer(self, evidence)

    @property
    def genes(self) -> tuple[str, ...]:
        return tuple(self.featuriser.columns.genes.tolist())

    def read(self, evidence: Evidence) -> tuple[pd.DataFrame, csr_array, Design]:
        """The findings, the columns that each counts in, and the samples' design."""
        listed = (
            self.lister.typed_with_files(evidence, self.genes) if self.reads_files else evidence.records_of(FINDINGS)
        )
        counted = counted_as_typical(listed, self.featuriser, self.usual)
        return listed, counted, self.featuriser.design(listed["row"].to_numpy(), counted, np.zeros(len(evidence), bool))

    def drivers(self, evidence: Evidence, more_hot_spots: Collection[int] = ()) -> pd.DataFrame:
        """What a report would list of these samples: the changes that truncate a cancer gene, or lie at a hot spot.

        `more_hot_spots` are the keys of variants that count as such too.
        """
        listed = self.lister(evidence)
        at_hot_spot = self.featuriser.by_finding(listed) @ (self.featuriser.columns.kinds == "codon") > 0
        at_hot_spot |= listed["key"].isin(more_hot_spots).to_numpy()
        return listed[listed["event"].isin(ALWAYS_DRIVERS) | at_hot_spot | ~evidence.has(MUTATIONS)[listed["row"]]]

    def as_typed(self, evidence: Evidence) -> Evidence:
        """The sequenced samples without their files, as lists of their `drivers`."""
        typed = Masking((MUTATIONS, *_FILES))(evidence)
        measured = typed.measured.assign(**{FINDINGS: evidence.has(MUTATIONS)})
        return replace(typed, measured=measured, records={FINDINGS: self.drivers(evidence)})

    def opinion(self, evidence: Evidence) -> Opinion:
        listed, counted, design = self.read(evidence)
        unknown = listed[(np.diff(counted.indptr) == 0) & (listed["event"] != "silent")]
        excess = self._excess(listed, counted, len(evidence))
        flags = nothing_listed(design).refuse_last(
            excess != "",
            "implausible_findings",
            lambda row: f"the list has {excess[row]}, too many for one tumour: check that it is one patient's report",
        )
        flags = flags.note(
            np.isin(np.arange(len(evidence)), unknown["row"]),
            "findings_unknown",
            lambda row: (
                "findings that were too rare or absent in training were not used: "
                + some_of(dict.fromkeys(map(finding_name, _alterations(unknown[unknown["row"] == row]))), 6)
            ),
        )
        logits, given = {name: member.logits(design) for name, member in self.members.items()}, evidence.has(FINDINGS)
        views = views_of({FINDINGS: given, **{kind: given & evidence.has(kind) for kind in self.needs}})
        return Opinion.of(logits, views, flags.only(given), burden=n_listed(design))

    def _excess(self, listed: pd.DataFrame, counted: csr_array, n_samples: int) -> np.ndarray:
        """For each sample, words for what its list has too many of, or "".

        A hypermutated tumour has hundreds of findings, but few drivers. A list that pools patients has many of both.
        """
        is_first = ~listed.duplicated(["row", *FIELDS]).to_numpy()
        is_common = (self.featuriser.columns.kinds == "codon") & (self.usual >= _COMMON_HOT_SPOT)
        row, codons = listed["row"].to_numpy(), map(codon_of, listed["change"].tolist())
        at_one_codon = np.zeros(n_samples, int)
        places = compress(zip(row.tolist(), listed["gene"].tolist(), codons, strict=True), is_first)
        for (sample, _, codon), n_changes in Counter(places).items():
            at_one_codon[sample] = max(at_one_codon[sample], n_changes * bool(codon))

        def count(chosen: np.ndarray | bool) -> np.ndarray:
            return np.bincount(row[is_first & chosen], minlength=n_samples)

        words = np.full(n_samples, "", object)
        for noun, counts, most in (
            ("different changes at one codon", at_one_codon, _MOST_AT_ONE_CODON),
            ("changes at common hot spots", count(counted @ is_common >= 1), _MOST_AT_HOT_SPOTS),
            ("findings in the model's genes", count(np.diff(counted.indptr) > 0), _MOST_KNOWN),
            ("findings", count(True), _MOST_LISTED),
        ):
            words[counts > most] = [f"{number:,} {noun}" for number in counts[counts > most]]
        return words


def n_listed(design: Design) -> FloatArray:
    """How many findings that the model knows each sample has. A design holds the root of each event's count."""
    return design.values.power(2) @ (design.columns.kinds == "event")


def nothing_listed(design: Design) -> Flags:
    """Refuses the samples whose lists hold nothing that the model knows."""
    n_known = design.values @ (design.columns.genes != "")
    return Flags.none(len(design)).refuse(
        n_known == 0, "no_findings", "none of the findings is one that the model knows"
    )


class _ListExplainer(Explainer):
    """Gathers the columns into the listed findings again, and into those that a list lacks."""

    def __init__(self, modality: Listed, evidence: Evidence) -> None:
        self._listed, self._counted, self._design = modality.read(evidence)
        self._modality, columns = modality, modality.featuriser.columns
        self._carried = np.where(columns.kinds[:, None] == "promoter", np.nan, modality.carried)  # exomes miss it
        self._heads = np.flatnonzero(np.isin(columns.kinds, list(_LACKING)))
        kinds = np.where(np.isin(columns.kinds, _OF_MUTATIONS), "mutated", columns.kinds)
        topics = pd.MultiIndex.from_arrays([kinds, columns.genes])
        head = topics[self._heads].get_indexer(topics)
        places = np.flatnonzero(head >= 0)
        self._under_head = csr_array((np.ones(len(places)), (head[places], places)), (len(self._heads), len(columns)))

    def effects(self, row: int, slopes: Mapping[str, float]) -> Effects:
        """Findings that count in one column share its effect."""
        of_sample, design = (self._listed["row"] == row).to_numpy(), self._design.take(np.array([row]))
        listed, counted = self._listed[of_sample], self._counted[of_sample]
        effects = summed_effects(self._modality.members, design, self._modality.usual, slopes)
        featuriser, carried = self._modality.featuriser, self._carried
        n_counted, columns = counted.sum(axis=0), featuriser.columns
        shares = np.full((len(listed), effects.shape[1]), np.nan)
        for finding, place in zip(*((counted == 1) * np.isin(columns.kinds, _EXACT)).nonzero(), strict=True):
            shares[finding] = carried[place]
        lacking, fields = np.flatnonzero(n_counted[self._heads] == 0), listed[FIELDS].to_numpy(object)

        def words(finding: int) -> str:
            if finding < len(listed):
                return finding_name(Alteration(*fields[finding]))
            column = columns[self._heads[lacking[finding - len(listed)]]]
            return f"No {column.gene} {_LACKING[column.kind]} listed"

        return Effects(
            np.vstack([counted @ (effects / n_counted.clip(1e-9)[:, None]), self._under_head[lacking] @ effects]),
            np.vstack([shares, 1 - carried[self._heads[lacking]]]),
            words,
        )


def _alterations(listed: pd.DataFrame) -> list[Alteration]:
    return [Alteration(*finding) for finding in listed[FIELDS].to_numpy()]
