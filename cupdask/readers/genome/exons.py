"""Genes' exons on one axis of all chromosomes, and the genome build that mutations show by where they lie among them.

`exons.npz` has the coding exons of the panels' genes and of the longest genes, on both usual builds. They are
GENCODE's, as the R package cancereffectsizeR gives them. `scripts/build_exons.py` makes the file.
"""

from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from cupdask.errors import InputError
from cupdask.numerics.arrays import BoolArray, IntArray
from cupdask.readers.genome.variants import NUCLEAR_CHROMOSOMES
from cupdask.readers.vocabulary import CONSEQUENCES

SPLICE_BASES = 2

_CHROMOSOME_SPAN = 2**32  # chromosomes are laid end to end, this far apart
_CHROMOSOME_NUMBERS = {name: number for number, name in enumerate(NUCLEAR_CHROMOSOMES)}

BUILDS = ("GRCh37", "GRCh38")
EXONS_FILE = Path(__file__).with_name("exons.npz")

_MOST_JUDGED = 4000
_LEAD = 5  # times as many mutations must fit one build as fit the other
_FEWEST_TELLING = 3
# The known exons hold about a quarter of an exome's mutations, and about 1% of those that are on the wrong build.
_LEAST_SHARE_IN_EXONS = 0.05


def on_axis(rows: pd.DataFrame, column: str = "position") -> IntArray:
    """Each row's place on one axis, along which the chromosomes lie end to end.

    `rows` has a categorical `chromosome`, and a `column` of positions.
    """
    names = rows["chromosome"].array
    numbers = np.array([_CHROMOSOME_NUMBERS.get(name, -1) for name in names.categories.tolist()], np.int64)
    return numbers[names.codes] * _CHROMOSOME_SPAN + rows[column].to_numpy(np.int64)


def place_words(first: int, last: int) -> str:
    """A stretch of the axis, as "7:55242413-55242515"."""
    number, start = divmod(first, _CHROMOSOME_SPAN)
    return f"{NUCLEAR_CHROMOSOMES[number]}:{start}-{start + last - first}"


def packed_exons(table: pd.DataFrame, genes: pd.Index) -> IntArray:
    """The stored form of these genes' rows in a table of `gene`, `chromosome`, `start` and `end`.

    It is (3, n_exons), in the order of the genome: each exon's distance from the start of the one before, its length,
    and its gene's place in `genes`.
    """
    table = table[table["gene"].isin(genes)].astype({"chromosome": "category"})
    table = table.assign(place=on_axis(table, "start")).sort_values(["place", "gene"])
    lengths = table["end"] - table["start"] + 1
    return np.array([np.diff(table["place"], prepend=0), lengths, genes.get_indexer(table["gene"])])


@dataclass(frozen=True)
class Stretches:
    """Stretches of the axis, each with the number of its gene. They are sorted by start, and may overlap."""

    starts: IntArray
    ends: IntArray
    genes: IntArray

    @classmethod
    def unpacked(cls, packed: IntArray) -> "Stretches":
        """From what `packed_exons` gave."""
        steps, lengths, genes = packed
        starts = np.cumsum(steps)
        return cls(starts, starts + lengths - 1, genes)

    def widened(self, n_bases: int) -> "Stretches":
        return Stretches(self.starts - n_bases, self.ends + n_bases, self.genes)

    def whole_genes(self) -> "Stretches":
        """A stretch for each gene, from its first base to its last."""
        table = pd.DataFrame({"start": self.starts, "end": self.ends})
        spans = table.groupby([self.genes, self.starts // _CHROMOSOME_SPAN]).agg({"start": "min", "end": "max"})
        spans = spans.sort_values("start")
        return Stretches(spans["start"].to_numpy(), spans["end"].to_numpy(), spans.index.get_level_values(0).to_numpy())

    def gene_at(self, starts_by: IntArray, ends_from: IntArray) -> IntArray:
        """For each pair of places, the gene of a stretch that starts by the one and reaches the other, or -1.

        A mutation's first and last base find a stretch that holds it. Its last and first find one that it touches.
        """
        reach, genes = self._furthest
        before = np.searchsorted(self.starts, starts_by, side="right") - 1
        return np.where((before >= 0) & (reach[before] >= ends_from), genes[before], -1)

    @cached_property
    def _furthest(self) -> tuple[IntArray, IntArray]:
        """For each stretch, the furthest end so far, and its gene."""
        reach = np.maximum.accumulate(self.ends)
        return reach, self.genes[np.maximum.accumulate(np.where(self.ends == reach, np.arange(len(reach)), 0))]


@dataclass(frozen=True)
class _Votes:
    """How many of each group's mutations fit one of the `BUILDS` and not the other, as (2, n_groups).

    `by_gene` counts those in an exon of the gene that they name, and `by_exon` those in any known exon.
    `most_in_gene` says that half of the mutations which name a known gene lie in it, on one build.
    """

    by_gene: IntArray
    by_exon: IntArray
    most_in_gene: BoolArray
    n_mutations: IntArray

    @classmethod
    def of(cls, mutations: pd.DataFrame, groups: IntArray, n_groups: int) -> "_Votes":
        def count(fits: BoolArray) -> IntArray:
            return np.array([np.bincount(groups[of_build], minlength=n_groups) for of_build in fits])

        numbers, exons = known_exons()
        places, symbols = on_axis(mutations), mutations["gene"].array
        found = np.array([of_build.gene_at(places, places) for of_build in exons])
        named = np.array([numbers.get(symbol.upper(), -1) for symbol in symbols.categories.tolist()])[symbols.codes]
        is_telling = (named >= 0) & (mutations["consequence"].to_numpy() != CONSEQUENCES.index("non_coding"))
        in_gene, in_exon = (found == named) & is_telling, found >= 0
        return cls(
            count(in_gene & ~in_gene[::-1]),
            count(in_exon & ~in_exon[::-1]),
            2 * count(in_gene).max(axis=0) >= np.bincount(groups[is_telling], minlength=n_groups),
            np.bincount(groups, minlength=n_groups),
        )

    def builds(self, fewest_by_gene: int, fewest_by_exon: int | np.ndarray) -> np.ndarray:
        """Each group's build, or "". Genes decide where they can; a file without annotation has only exons."""
        fewer, more = np.sort(self.by_gene, axis=0)
        genes_decide = self.most_in_gene & (more >= fewest_by_gene) & (more > _LEAD * fewer)
        fewer, more = np.sort(self.by_exon, axis=0)
        exons_decide = (more >= fewest_by_exon) & (more >= _LEAD * fewer)
        exons_decide &= more >= _LEAST_SHARE_IN_EXONS * self.n_mutations
        by_exon = np.where(exons_decide, self.by_exon.argmax(axis=0), -1)
        return np.array([*BUILDS, ""])[np.where(genes_decide, self.by_gene.argmax(axis=0), by_exon)]


def build_of_file(mutations: pd.DataFrame, path: str, stated: str | None, so_far: str | None = None) -> str | None:
    """The build of some of a file's mutations: the `stated` one, or else the only one that they fit, if any.

    It is an error if they contradict the stated build, or the one that the file's earlier rows showed, `so_far`.
    """
    if mutations.empty or (stated and stated not in BUILDS):
        return stated or so_far
    if len(mutations) > _MOST_JUDGED:
        mutations = mutations.iloc[:: len(mutations) // _MOST_JUDGED + 1]
    votes = _Votes.of(mutations, np.zeros(len(mutations), int), 1)
    # An error stops a whole batch, so it takes several mutations. `builds_of_samples` judges by fewer.
    evident = str(votes.builds(_FEWEST_TELLING if stated else 1, _FEWEST_TELLING)[0])
    if stated and evident and evident != stated:
        raise InputError(
            f"{path} is said to be on {stated}, but its mutations lie in their genes on {evident}. "
            f"Correct its NCBI_Build column, its header or --build to {evident}."
        )
    if not stated and (votes.by_gene.min() >= _FEWEST_TELLING or (so_far and evident and evident != so_far)):
        raise InputError(
            f"{path} states no genome build, and has mutations that lie in their genes only on {BUILDS[0]}, and "
            f"others only on {BUILDS[1]}. Give each build's samples in a file of their own."
        )
    return stated or evident or so_far


def builds_of_samples(mutations: pd.DataFrame, n_samples: int) -> np.ndarray:
    """For each sample, the only build that its mutations fit, or "". Among one or two mutations, one is enough."""
    votes = _Votes.of(mutations, mutations["row"].to_numpy(), n_samples)
    return votes.builds(1, (votes.n_mutations / 2).clip(1, _FEWEST_TELLING))


@cache
def known_exons() -> tuple[dict[str, int], list[Stretches]]:
    """Each gene's number, and for each of the `BUILDS` the exons with their splice sites."""
    with np.load(EXONS_FILE, allow_pickle=False) as arrays:
        numbers = {gene: number for number, gene in enumerate(arrays["genes"].tolist())}
        return numbers, [Stretches.unpacked(arrays[build]).widened(SPLICE_BASES) for build in BUILDS]
