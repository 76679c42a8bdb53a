"""The features of copy number: genes' states on GISTIC's scale, and segments, measured or estimated from those states.

A table with shallow gains and losses, such as GISTIC's, shows the chromosome arms nearly as well as segments do.
One with only amplifications and deep deletions shows nothing of them.

Calling a gene amplified or deleted from segments, and estimating segments from genes, both need the genes' places,
which training takes from `--coding-regions`.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import pandas as pd

from cupdask.cluster.executor import Executor
from cupdask.cohort.selection import Evidence, SampleBlock, Selection
from cupdask.evidence.columns import Column
from cupdask.evidence.flags import Flags
from cupdask.evidence.kinds import COPY_NUMBER, SEGMENTS
from cupdask.modalities.dna.assay import Sequencing
from cupdask.modalities.dna.features.blocks import Features
from cupdask.modalities.dna.features.segment_profile import BUILDS, REGIONS, segment_profile
from cupdask.numerics.arrays import BoolArray, FloatArray, IntArray
from cupdask.readers.genome.variants import NUCLEAR_CHROMOSOMES, chromosome_length
from cupdask.readers.segments.scale import FOCAL_RATIO

ALTERED = 1.5  # on GISTIC's scale from -2 to 2, an amplification or a deep deletion

_FEWEST_GENES = 80
_FEWEST_SHALLOW = 5
# The log2 ratios that a state stands for, in a tumour of ordinary purity.
_SHALLOW_RATIO = 0.35
_DEEP_RATIO = 1.2


MIN_COVERED = 0.5  # segments that hold less of the genome give no reliable centre, and are not used

_MAX_GENES = 600
_ESTIMATED = "no segments were given, so gains and losses of chromosome arms were estimated from the genes' copy number"
_EVENTS = ("amplified", "deleted")
_INSTABILITY = ("amplitude", "share altered", "steps")


def shows_arms(states: FloatArray) -> BoolArray:
    """Which samples have enough genes, and enough shallow changes to show that such changes were looked for.

    `states` is (n_samples, n_genes), with NaN for a gene that was not measured.
    """
    is_shallow = (states != 0) & (np.abs(states) < ALTERED)
    return (np.isfinite(states).sum(axis=1) >= _FEWEST_GENES) & (is_shallow.sum(axis=1) >= _FEWEST_SHALLOW)


def estimated_segments(states: FloatArray, places: IntArray, build: str) -> pd.DataFrame:
    """Each measured gene's gain or loss reaches half way to its neighbours. A deep one is deep only within the gene.

    `places` is (n_genes, 3): the chromosome's place in `NUCLEAR_CHROMOSOMES`, or -1, and the gene's start and end.
    """
    placed = np.flatnonzero(places[:, 0] >= 0)
    in_order = placed[np.lexsort((places[placed, 1:].sum(axis=1), places[placed, 0]))]
    rows, columns = np.nonzero(np.isfinite(states[:, in_order]))
    state, (chromosome, start, end) = states[rows, in_order[columns]], places[in_order[columns]].T

    middle = (start + end) // 2
    is_first = (np.diff(rows, prepend=-1) != 0) | (np.diff(chromosome, prepend=-1) != 0)
    reach_start = np.where(is_first, 1, (np.roll(middle, 1) + middle) // 2)
    lengths = np.array([chromosome_length(build, name) for name in NUCLEAR_CHROMOSOMES])
    reach_end = np.where(np.roll(is_first, -1), lengths[chromosome], np.roll(reach_start, -1) - 1)

    genes = pd.DataFrame({"row": rows, "chromosome": np.array(NUCLEAR_CHROMOSOMES)[chromosome]})
    broad = genes.assign(start=reach_start, end=reach_end, log_ratio=_SHALLOW_RATIO * np.sign(state))
    focal = genes.assign(start=start, end=end, log_ratio=_DEEP_RATIO * np.sign(state))
    return pd.concat([broad, focal[np.abs(state) >= ALTERED]], ignore_index=True)


@dataclass(frozen=True)
class CopyNumber:
    """Whether each of `genes` is amplified, and how many are; then the same for deep deletions."""

    genes: tuple[str, ...]
    needs: ClassVar[str] = COPY_NUMBER

    @classmethod
    def fit(cls, selection: Selection, among: tuple[str, ...], executor: Executor) -> "CopyNumber":
        """The genes that are most often altered, `among` those given, if any are."""
        altered = pd.concat(executor.map(_alterations, selection.blocks)).groupby(level=0).sum()
        altered = altered[altered.index.isin(among)] if among else altered
        return cls(tuple(sorted(altered[altered >= 2].nlargest(_MAX_GENES).index)))

    @property
    def columns(self) -> tuple[Column, ...]:
        by_event = (
            (*(Column(COPY_NUMBER, event, gene=gene) for gene in self.genes), Column(COPY_NUMBER, total))
            for event, total in zip(_EVENTS, ("amplifications", "deletions"), strict=True)
        )
        return sum(by_event, ())

    def transform(self, sequencing: Sequencing) -> Features:
        states, expected = _states(sequencing, self.genes), sequencing.sequenced(np.array(self.genes, str))
        unknown, values = np.isnan(states), []
        too_few = (~unknown).sum(axis=1) < np.where(sequencing.undeclared, len(self.genes), expected.sum(axis=1)) / 2
        too_few |= unknown.all(axis=1)
        for altered in (states >= ALTERED, states <= -ALTERED):
            share = altered.sum(axis=1) / (~unknown).sum(axis=1).clip(1)
            values += [np.where(unknown, np.float32(np.nan), altered), np.log1p(share * len(self.genes))[:, None]]
        flags = Flags.none(len(sequencing)).note(
            too_few & sequencing.evidence.has(COPY_NUMBER),
            "copy_number_unused",
            "copy number not used: the table has too few of the model's genes",
        )
        return Features(np.hstack(values, dtype=np.float32), ~too_few, flags)


@dataclass(frozen=True)
class Segments:
    """Each region's gain or loss, the genome's instability, and whether each of `genes` is amplified or deleted.

    For each genome build, `places` is (n_genes, 3): the chromosome's place in `NUCLEAR_CHROMOSOMES`, or -1, and
    the gene's start and end. A sample without segments may have them estimated from those genes' copy number.
    """

    genes: tuple[str, ...]
    places: Mapping[str, IntArray]
    needs: ClassVar[str] = SEGMENTS

    @classmethod
    def of(cls, genes: tuple[str, ...], regions: Mapping[str, pd.DataFrame]) -> "Segments":
        """Those of `genes` that the coding `regions` of some build place."""
        placed = tuple(gene for gene in genes if any(gene in table.index for table in regions.values()))
        places = {}
        for build, table in regions.items():
            numbered = table.assign(chromosome=pd.Index(NUCLEAR_CHROMOSOMES).get_indexer(table["chromosome"]))
            places[build] = numbered[["chromosome", "start", "end"]].reindex(placed, fill_value=-1).to_numpy(np.int64)
        return cls(placed, places)

    @property
    def columns(self) -> tuple[Column, ...]:
        return (
            *(Column(SEGMENTS, "region", region.arm, part=region.part) for region in REGIONS),
            *(Column(SEGMENTS, "instability", name) for name in _INSTABILITY),
            *(Column(SEGMENTS, event, gene=gene) for event in _EVENTS for gene in self.genes),
        )

    def transform(self, sequencing: Sequencing) -> Features:
        if SEGMENTS not in sequencing.unaltered:
            sequencing.unaltered[SEGMENTS] = self._given_or_estimated(sequencing)
        return sequencing.unaltered[SEGMENTS]

    def n_estimated(self, selection: Selection, executor: Executor) -> int:
        """How many of these samples have copy number from which segments can be estimated."""
        return sum(executor.map(_n_showing_arms, selection.blocks, self.genes)) if self.genes else 0

    def focal_events(self, evidence: Evidence) -> list[BoolArray]:
        """Two arrays of (n_samples, n_genes): which genes are amplified, and which are deeply deleted."""
        features = self._features(evidence)
        is_event = (features.values[:, -2 * len(self.genes) :] == 1) & np.reshape(features.usable, (-1, 1))
        return np.split(is_event, 2, axis=1)

    def _given_or_estimated(self, sequencing: Sequencing) -> Features:
        evidence = sequencing.evidence
        wanted = evidence.has(COPY_NUMBER) & ~evidence.has(SEGMENTS)
        if not (wanted.any() and self.genes):
            return self._features(evidence)
        build = next((name for name in self.places if name == evidence.build), next(iter(self.places)))
        states = np.where(self.places[build][:, 0] >= 0, _states(sequencing, self.genes), np.nan)
        wanted &= shows_arms(states)
        given = self._features(evidence)
        segments = estimated_segments(np.where(wanted[:, None], states, np.nan), self.places[build], build)
        measured = evidence.measured.assign(**{SEGMENTS: wanted})
        estimated = self._features(replace(evidence, measured=measured, records={SEGMENTS: segments}, build=build))
        wanted &= estimated.usable
        flags = (given.flags or Flags.none(len(evidence))).note(wanted, "segments_estimated", _ESTIMATED)
        values = np.where(wanted[:, None], estimated.values, given.values)
        return Features(values, given.usable, flags, estimated=wanted)

    def _features(self, evidence: Evidence) -> Features:
        if not evidence.has(SEGMENTS).any():
            return Features(np.zeros((len(evidence), len(self.columns)), np.float32), False)
        build = evidence.build or BUILDS[0]  # regions are shares of arms, which hardly differ between builds
        possible = [places for name, places in self.places.items() if evidence.build in (None, "", name)]
        possible = possible or [np.full((len(self.genes), 3), -1)]
        chromosome, start, end = np.concatenate(possible).T
        names = np.array([*NUCLEAR_CHROMOSOMES, ""])[chromosome]
        genes = pd.DataFrame({"chromosome": names, "start": start, "end": end})
        profile = segment_profile(evidence.records_of(SEGMENTS), len(evidence), build, genes)

        ratios = profile.gene_ratios.reshape(len(evidence), len(possible), len(self.genes))
        focal = (_agreed(np.where(np.isnan(ratios), ratios, sign * ratios > FOCAL_RATIO)) for sign in (1, -1))
        instability = np.sqrt(profile.amplitude), profile.altered, np.log1p(profile.steps)
        too_little = evidence.has(SEGMENTS) & (profile.covered < MIN_COVERED)
        flags = Flags.none(len(evidence)).note(
            too_little,
            "segments_unused",
            lambda row: (
                f"segments not used: they cover {profile.covered[row]:.0%} of the genome, "
                f"and {MIN_COVERED:.0%} is needed"
            ),
        )
        return Features(np.column_stack([profile.regions, *instability, *focal]), ~too_little, flags)


def _states(sequencing: Sequencing, genes: tuple[str, ...]) -> FloatArray:
    """(n_samples, n_genes). Tables often have 0 for a gene off the sample's panel, which is NaN here."""
    states = sequencing.evidence.matrix(COPY_NUMBER, genes)
    states[~sequencing.sequenced(np.array(genes, str)) & ~sequencing.undeclared[:, None]] = np.nan
    return states


def _agreed(by_build: FloatArray) -> FloatArray:
    """From (n_samples, n_builds, n_genes): what holds on each build that the samples may be on, and else NaN."""
    return np.where((by_build == by_build[:, :1]).all(axis=1), by_build[:, 0], np.float32(np.nan))


def _n_showing_arms(block: SampleBlock, genes: tuple[str, ...]) -> int:
    return int(shows_arms(block.read([COPY_NUMBER]).matrix(COPY_NUMBER, genes)).sum())


def _alterations(block: SampleBlock) -> pd.Series:
    genes, states = block.read([COPY_NUMBER]).matrices.get(COPY_NUMBER, ((), np.empty((0, 0))))
    return pd.Series((np.abs(states) >= ALTERED).sum(axis=0), pd.Index(genes, dtype=str))
