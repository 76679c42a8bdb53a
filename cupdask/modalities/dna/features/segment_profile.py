"""Gains and losses of arms and regions, focal events and overall instability, from copy-number segments.

Each sample's median is subtracted, and its regions' ratios are divided by their root mean square. That removes most of
the effect of purity and platform.
"""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from cupdask.errors import InputError
from cupdask.numerics.arrays import BoolArray, FloatArray, IntArray
from cupdask.readers.genome.variants import NUCLEAR_CHROMOSOMES, chromosome_length

# Where the p arm of each of chromosomes 1 to 22 ends, in units of 100 kb, by UCSC's cytoBand tables.
_CENTROMERES = {
    "GRCh37": (
        *(1250, 933, 910, 504, 484, 610, 599, 456, 490, 402, 537),
        *(358, 179, 176, 190, 366, 240, 172, 265, 275, 132, 147),
    ),
    "GRCh38": (
        *(1234, 939, 909, 500, 488, 598, 601, 452, 430, 398, 534),
        *(355, 177, 172, 190, 368, 251, 185, 262, 281, 120, 150),
    ),
}
_ACROCENTRIC = ("13", "14", "15", "21", "22")  # their p arms are repeats, which no assay measures
_REGION_BASES = 16_000_000

BUILDS = tuple(_CENTROMERES)


_PROBES_PER_REGION = 8  # the ratio is read about every 2 Mb


@dataclass(frozen=True)
class Arm:
    """One arm of a chromosome. Its limits count from 1 and are inclusive."""

    name: str
    chromosome: str
    start: int
    end: int

    @property
    def length(self) -> int:
        return self.end - self.start + 1


@dataclass(frozen=True)
class Region:
    """One of an arm's equal parts, counted from 1 in the order of positions. It means the same on either build."""

    arm: str
    part: int
    n_parts: int

    def __str__(self) -> str:
        return self.arm if self.n_parts == 1 else f"{self.arm}, part {self.part} of {self.n_parts}"


def autosomal_arms(build: str) -> tuple[Arm, ...]:
    """The 39 arms that can be measured, from 1p to 22q."""
    if build not in BUILDS:
        raise InputError(f"Segments need to be on {' or '.join(BUILDS)}, but these are on {build or 'no known build'}.")
    arms = []
    for number, centromere in enumerate(_CENTROMERES[build], start=1):
        chromosome, p_end = str(number), centromere * 100_000
        if chromosome not in _ACROCENTRIC:
            arms.append(Arm(f"{chromosome}p", chromosome, 1, p_end))
        arms.append(Arm(f"{chromosome}q", chromosome, p_end + 1, chromosome_length(build, chromosome)))
    return tuple(arms)


def _regions() -> tuple[Region, ...]:
    parts = {arm.name: round(arm.length / _REGION_BASES) for arm in autosomal_arms("GRCh37")}
    return tuple(Region(arm, part + 1, n_parts) for arm, n_parts in parts.items() for part in range(n_parts))


REGIONS = _regions()
"""Stored models have a column for each of these."""


_N_PROBES = _PROBES_PER_REGION * len(REGIONS)
_N_X_PROBES = 75
_NOISE = 0.08  # added to the amplitude, so that a flat genome's noise is not scaled up into events
_ALTERED = 0.2  # a change of the log2 ratio that counts as a gain, a loss or a step
_WIDEST_SWING = 2.0  # beyond it, one deep deletion would set the whole genome's amplitude
_LARGEST_RATIO = 10.0  # no copies at all is a ratio of minus infinity
_CHROMOSOME_SPAN = 2**32  # chromosomes are laid end to end on one axis, this far apart
_NUMBERS = {name: number for number, name in enumerate(NUCLEAR_CHROMOSOMES)}


@dataclass(frozen=True)
class SegmentProfile:
    """What the segments of a block of samples show. NaN marks what no segment measured.

    Ratios are log2, less the sample's median. All but `gene_ratios` are of the autosomes alone, since
    chromosome X gives the sex away and callers centre it differently.
    """

    regions: FloatArray  # (n_rows, len(REGIONS)) from -1, lost, to 1, gained, relative to the amplitude
    amplitude: FloatArray  # (n_rows,) the ratio's root mean square
    altered: FloatArray  # (n_rows,) the share of the covered genome that is gained or lost
    steps: FloatArray  # (n_rows,) how often the ratio changes along the chromosomes
    covered: FloatArray  # (n_rows,) the share of the arms inside segments; 0, not NaN, without any
    gene_ratios: FloatArray  # (n_rows, n_genes) the most extreme ratio within each gene


def segment_profile(
    segments: pd.DataFrame, n_rows: int, build: str, genes: pd.DataFrame | None = None
) -> SegmentProfile:
    """Profile `n_rows` samples, each by its own segments alone.

    `segments` has the columns row, chromosome, start, end and log_ratio, in any order of rows. `genes` has
    chromosome, start and end. Both are on `build`, count from 1 and include their ends. A gene on X is compared
    with the median of X, and one on Y is unmeasured.
    """
    probes, pieces = _probes(build), _Segments.of(segments)
    runs = _Runs.of(pieces, probes, n_rows)
    autosomal, on_x = runs.where(runs.first < _N_PROBES), runs.where(runs.first >= _N_PROBES)
    centre, row = autosomal.medians(), autosomal.row
    ratios = np.clip(autosomal.ratio - centre[row], -_WIDEST_SWING, _WIDEST_SWING)

    amplitude = np.sqrt(autosomal.means(ratios**2)[:, 0])
    chromosome = probes[autosomal.first] // _CHROMOSOME_SPAN
    is_step = (np.diff(row) == 0) & (np.diff(chromosome) == 0) & (np.abs(np.diff(ratios)) > _ALTERED)
    gene_ratios: FloatArray = np.empty((n_rows, 0), np.float32)
    if genes is not None:
        gene_ratios = _gene_ratios(pieces, genes, centre, on_x.medians())
    return SegmentProfile(
        regions=autosomal.means(np.tanh(ratios / (amplitude[row] + _NOISE)), len(REGIONS)),
        amplitude=amplitude,
        altered=autosomal.means(np.abs(ratios) > _ALTERED)[:, 0],
        steps=np.where(np.isnan(centre), centre, np.bincount(row[1:][is_step], minlength=n_rows).astype(np.float32)),
        covered=(autosomal.n_probes / _N_PROBES).astype(np.float32),
        gene_ratios=gene_ratios,
    )


class _Segments(NamedTuple):
    """Each segment's sample, its ends on the one axis, and its ratio."""

    row: IntArray
    start: IntArray
    end: IntArray
    ratio: FloatArray

    @classmethod
    def of(cls, table: pd.DataFrame) -> "_Segments":
        ratios = np.clip(table["log_ratio"].to_numpy(np.float32), -_LARGEST_RATIO, _LARGEST_RATIO)
        return cls(table["row"].to_numpy(np.int64), *_spans(table), ratios)


@dataclass(frozen=True)
class _Runs:
    """Runs of neighbouring probes that lie in the same segments, in order of sample and place.

    A sample has dozens of runs and over a thousand probes, so nearly all the work is done on runs. Each has its
    sample's `row`, its `first` probe, its `length` in probes and its `ratio`.
    """

    n_rows: int
    row: IntArray
    first: IntArray
    length: IntArray
    ratio: FloatArray

    @classmethod
    def of(cls, segments: _Segments, probes: IntArray, n_rows: int) -> "_Runs":
        """Where segments overlap, the ratio is half way between their lowest and their highest."""
        before = segments.row * len(probes)  # all the samples' probes are numbered in one sequence
        firsts = before + np.searchsorted(probes, segments.start)
        stops = before + np.searchsorted(probes, segments.end, side="right")
        cuts, places = np.unique(np.column_stack([firsts, stops]).ravel(), return_inverse=True)
        segment, run = _ranges(places[::2], places[1::2])
        lowest, highest = _extremes(segments.ratio[segment], run, len(cuts))
        known = np.flatnonzero(~np.isnan(lowest))
        row, first = np.divmod(cuts[known], len(probes))
        return cls(n_rows, row, first, cuts[known + 1] - cuts[known], (lowest + highest)[known] / 2)

    def where(self, keep: BoolArray) -> "_Runs":
        return _Runs(self.n_rows, self.row[keep], self.first[keep], self.length[keep], self.ratio[keep])

    @property
    def n_probes(self) -> IntArray:
        """How many of each sample's probes have a ratio."""
        return np.bincount(self.row, self.length, self.n_rows).astype(np.int64)

    def medians(self) -> FloatArray:
        """Each sample's median ratio over its probes, or NaN."""
        order, n_probes = np.lexsort((self.ratio, self.row)), self.n_probes
        middles = np.cumsum(n_probes) - n_probes + np.array([(n_probes - 1) // 2, n_probes // 2])
        runs = np.searchsorted(np.cumsum(self.length[order]), middles, side="right")
        ratios = np.append(self.ratio[order], np.float32(np.nan))
        return np.where(n_probes > 0, ratios[runs].mean(axis=0), np.float32(np.nan))

    def means(self, values: np.ndarray, n_parts: int = 1) -> FloatArray:
        """(n_rows, n_parts): the mean of a value that each run has, over equal parts of the autosomes' probes, or NaN.

        It is summed probe by probe, in single precision: stored trees may split on the last bit of such a mean.
        """
        size = _N_PROBES // n_parts
        starts = self.row * _N_PROBES + self.first
        edges = np.column_stack([starts, starts + self.length]).ravel()  # of gaps and runs in turn
        padded = np.zeros(len(edges) + 1, np.float32)
        padded[1::2] = values
        by_probe = padded.repeat(np.diff(edges, prepend=0, append=self.n_rows * _N_PROBES)).reshape(-1, size)

        run, part = _ranges(starts // size, (edges[1::2] - 1) // size + 1)
        n_shared = np.minimum(edges[1::2][run], (part + 1) * size) - np.maximum(starts[run], part * size)
        with np.errstate(invalid="ignore"):
            means = by_probe.sum(axis=1) / np.bincount(part, n_shared, len(by_probe)).astype(np.float32)
        return means.reshape(self.n_rows, n_parts)


@cache
def _probes(build: str) -> IntArray:
    """The places at which the ratio is read: evenly through each of `REGIONS`, and then through X."""
    arms = {arm.name: arm for arm in autosomal_arms(build)}
    within_region = (np.arange(_PROBES_PER_REGION) + 0.5) / _PROBES_PER_REGION
    places = []
    for region in REGIONS:
        arm = arms[region.arm]
        along_arm = (region.part - 1 + within_region) / region.n_parts
        places.append(NUCLEAR_CHROMOSOMES.index(arm.chromosome) * _CHROMOSOME_SPAN + arm.start + along_arm * arm.length)
    along_x = (np.arange(_N_X_PROBES) + 0.5) / _N_X_PROBES
    places.append(NUCLEAR_CHROMOSOMES.index("X") * _CHROMOSOME_SPAN + along_x * chromosome_length(build, "X"))
    return np.concatenate(places).astype(np.int64)


def _spans(table: pd.DataFrame) -> tuple[IntArray, IntArray]:
    """The starts and ends of intervals on the one axis. Those off the nuclear chromosomes start below 0."""
    codes, names = table["chromosome"].array.factorize()
    numbers = np.array([*(_NUMBERS.get(str(name), -1) for name in names.tolist()), -1])[codes]
    starts, ends = (np.clip(table[limit].to_numpy(np.int64), 0, _CHROMOSOME_SPAN - 1) for limit in ("start", "end"))
    return numbers * _CHROMOSOME_SPAN + starts, numbers * _CHROMOSOME_SPAN + ends


def _gene_ratios(segments: _Segments, genes: pd.DataFrame, centre: FloatArray, x_centre: FloatArray) -> FloatArray:
    """(n_rows, n_genes): of the segments that touch each gene, the ratio that is furthest from the centre."""
    starts, ends = _spans(genes)
    order = np.argsort(starts, kind="stable")
    firsts = np.searchsorted(np.maximum.accumulate(ends[order]), segments.start)
    segment, place = _ranges(firsts, np.searchsorted(starts[order], segments.end, side="right"))
    touches = ends[order][place] >= segments.start[segment]  # a gene inside a longer one may have ended already
    segment, gene = segment[touches], order[place[touches]]
    shape = len(centre), len(genes)
    extremes = _extremes(segments.ratio[segment], segments.row[segment] * len(genes) + gene, shape[0] * shape[1])

    number, x_number = starts // _CHROMOSOME_SPAN, NUCLEAR_CHROMOSOMES.index("X")
    is_autosomal = (number >= 0) & (number < x_number)
    centres = np.select([is_autosomal, number == x_number], [centre[:, None], x_centre[:, None]], np.nan)
    lowest, highest = (ratios.reshape(shape) - centres for ratios in extremes)
    return np.where(highest >= -lowest, highest, lowest)


def _ranges(firsts: IntArray, stops: IntArray) -> tuple[IntArray, IntArray]:
    """Every number of some ranges, laid end to end: the place of its range, and the number itself."""
    lengths = np.maximum(stops - firsts, 0)
    places = np.repeat(np.arange(len(lengths)), lengths)
    return places, np.arange(len(places)) + np.repeat(firsts - np.cumsum(lengths) + lengths, lengths)


def _extremes(values: FloatArray, groups: IntArray, n_groups: int) -> tuple[FloatArray, FloatArray]:
    """Each group's lowest and highest value, or NaN."""
    lowest, highest = np.full((2, n_groups), np.nan, np.float32)
    np.fmin.at(lowest, groups, values)
    np.fmax.at(highest, groups, values)
    return lowest, highest
