"""Signs that a file's mutations are not one whole tumour's at their true places, or are unlike any in training."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cupdask.cohort.mutations import allele_lengths, burden, has_consequence, has_neighbour, variant_keys
from cupdask.evidence.kinds import SBS96
from cupdask.modalities.dna.assay import Sequencing
from cupdask.modalities.dna.features.blocks import (
    CALLS,
    CHANGES,
    INDELS,
    Variants,
    change_counts,
    chromosome_counts,
    root_shares,
)
from cupdask.numerics.arrays import BoolArray, FloatArray, IntArray
from cupdask.readers import vocabulary
from cupdask.readers.vocabulary import SUBSTITUTIONS

_EXOME_MEGABASES = 34
_GENE_MEGABASES = 0.0028  # of a panel's average gene
_MIN_DAMAGE = 80  # among fewer C>T, sunlight too may leave no CC>TT
# Sunlit melanomas nearly always reach these: the share of SNVs that change a T, and their ratio to C>A and C>G.
_LEAST_AT_T = 0.035
_LEAST_T_TO_C = 0.8
_MIN_GERMLINE = 50
_MIN_TO_SPREAD = 15  # fewer calls may lie on few chromosomes by chance
_LEAST_SPREAD = 0.45  # of the number of chromosomes that so many calls usually hit
# Evidence of rounding is counted in bits: the log2 of how much likelier the positions are if they were rounded.
_BITS_TO_REFUSE = 8
_BITS_OF_MISFIT = -7  # one SNV in a hundred may have been moved since, as when its alleles were trimmed
_BITS_BESIDE_HOT_SPOT = 3  # for an SNV with a hot spot's bases, but no protein change to show that it is that one
_LEAST_JUDGED_POSITION = 10**6


_MAX_CLUSTERS = 40
_MIN_CLUSTER = 5  # a smaller one would store little more than a patient's own profile
_MARGIN = 1.25


def formalin_damage(sequencing: Sequencing, by_other_changes: bool = True) -> BoolArray:
    """Many C>T and little else, without the signs of sunlight or the indels of failed mismatch repair.

    Sunlight leaves CC>TT, but some files list no doublets. It is then told `by_other_changes`: it also changes T, in
    proportion, and more often than it turns C into A or G. Formalin adds none of those to the tumour's own.
    """
    if len(sequencing.calls("coding")) < _MIN_DAMAGE:  # as for one tumour on a panel, which should be answered quickly
        return np.zeros(len(sequencing), bool)
    calls, changes = _coding_changes(sequencing)
    n_snvs, n_indels = changes[list(SUBSTITUTIONS)].sum(axis=1), changes[list(INDELS)].sum(axis=1)
    n_doubled = burden(calls[has_neighbour(calls)], len(sequencing)) / 2
    is_heavy = (changes["C>T"] >= _MIN_DAMAGE) & (n_snvs > 3 * _megabases(sequencing))
    is_pure = (changes["C>T"] > 0.8 * n_snvs) & (n_doubled < 0.005 * changes["C>T"]) & (n_indels < 0.05 * n_snvs)
    at_t, other_at_c = changes[["T>A", "T>C", "T>G"]].sum(axis=1), changes[["C>A", "C>G"]].sum(axis=1)
    is_sunlit = (at_t >= _LEAST_AT_T * n_snvs) & (at_t >= _LEAST_T_TO_C * other_at_c) & by_other_changes
    return (is_heavy & is_pure & ~is_sunlit).to_numpy()


def germline_variants(sequencing: Sequencing) -> BoolArray:
    """Very many SNVs with the T>C of inherited ones: silent as often as those, or with their other shares."""
    if len(sequencing.calls("coding")) < _MIN_GERMLINE:
        return np.zeros(len(sequencing), bool)
    calls, changes = _coding_changes(sequencing)
    n_snvs, n_indels = changes[list(SUBSTITUTIONS)].sum(axis=1), changes[list(INDELS)].sum(axis=1)
    shares = changes.div(n_snvs.clip(lower=1), axis=0)
    n_silent = burden(calls[has_consequence(calls, ("silent",))], len(sequencing))
    by_silence = (n_snvs >= 200) & (n_silent > 0.4 * n_snvs) & (shares["T>C"] > 0.1)
    is_heavy = (n_snvs >= _MIN_GERMLINE) & (n_snvs > 15 * _megabases(sequencing))
    by_shares = shares["C>T"].between(0.3, 0.7) & (shares["T>C"] > 0.13) & (n_indels < 0.05 * n_snvs)
    # Nothing is known of a placed sample's silent changes, so its shares must fit more closely.
    fits_closely = (n_snvs >= 200) & (shares["T>C"] > 0.19) & (shares["C>A"] + shares["T>A"] < 0.2)
    return (by_silence | ((is_heavy | (sequencing.evidence.is_placed & fits_closely)) & by_shares)).to_numpy()


def _coding_changes(sequencing: Sequencing) -> tuple[pd.DataFrame, pd.DataFrame]:
    calls = sequencing.calls("coding")
    return calls, pd.DataFrame(change_counts(calls, len(sequencing)), columns=CHANGES)


def _megabases(sequencing: Sequencing) -> FloatArray:
    """About how much coding sequence each sample's calls are from."""
    return np.where(sequencing.whole, _EXOME_MEGABASES, sequencing.coverage * len(sequencing.genes) * _GENE_MEGABASES)


def few_chromosomes(sequencing: Sequencing, shares: Mapping[str, float]) -> np.ndarray:
    """For each exome or undeclared panel, words saying that its mutations lie on too few chromosomes, or ""."""
    calls, words = sequencing.evidence.calls, np.full(len(sequencing), "", object)
    n_calls = burden(calls, len(sequencing))
    n_hit = (chromosome_counts(calls, len(sequencing), list(shares)) > 0).sum(axis=1)
    expected = (1 - (1 - np.array(list(shares.values()))) ** n_calls[:, None]).sum(axis=1)
    judged = (sequencing.whole | sequencing.undeclared) & (n_calls >= _MIN_TO_SPREAD)
    for row in np.flatnonzero(judged & (n_hit < _LEAST_SPREAD * expected)):
        words[row] = f"its {n_calls[row]:,} mutations lie on {n_hit[row]}, where about {expected[row]:.0f} is usual"
    return words


def rounded_positions(calls: pd.DataFrame, n_samples: int, hot_spots: Mapping[int, str]) -> np.ndarray:
    """For each sample, words for how its positions were rounded, or "". `hot_spots` has protein changes by key.

    A true position is a multiple of 16 one time in 16, and so on. A few mutations may all be so by chance, and then
    it takes a hot spot that rounding has moved.
    """
    row, positions = calls["row"].to_numpy(), calls["position"].to_numpy(np.int64)
    n_ref, n_alt = allele_lengths(calls["ref"]), allele_lengths(calls["alt"])
    is_lone_snv = (n_ref == 1) & (n_alt == 1) & ~has_neighbour(calls)
    at_hot_spot = calls["key"].isin(list(hot_spots)).to_numpy()
    words, most_bits = np.full(n_samples, "", object), np.full(n_samples, float(_BITS_TO_REFUSE))
    for wording, steps in _rounding_steps(positions).items():
        fits = positions % steps == 0
        # Other changes are often moved by a base after rounding, as is a VCF's deletion. A hot spot is no chance place.
        of_snvs = np.where(fits, np.log2(steps) * ~at_hot_spot, _BITS_OF_MISFIT)
        of_others = np.log2((1 + steps * fits) / 2) * ~at_hot_spot
        bits = np.bincount(row, np.where(is_lone_snv, of_snvs, of_others), n_samples)
        in_doubt = is_lone_snv & fits & (steps > 1) & ((bits >= 0) & (bits < _BITS_TO_REFUSE))[row]
        if in_doubt.any():
            bits += np.bincount(row[in_doubt], _moved_hot_spots(calls[in_doubt], steps[in_doubt], hot_spots), n_samples)
        words[bits >= most_bits], most_bits = wording, np.maximum(bits, most_bits)
    return words


def _rounding_steps(positions: IntArray) -> dict[str, IntArray]:
    """For each way of rounding, the distance between the values that it can give near each position."""
    positions = positions.clip(1)
    n_digits = np.log10(positions).astype(int) + 1
    steps = {
        "to 32-bit floating point": np.spacing(positions.astype(np.float32)).astype(np.int64).clip(1),
        **{f"to {kept} significant digits": 10 ** (n_digits - kept).clip(0) for kept in (8, 7, 6)},
        "to tens": np.array(10),
        "to thousands": np.array(1000),
    }
    return {wording: np.where(positions < _LEAST_JUDGED_POSITION, 1, step) for wording, step in steps.items()}


def _moved_hot_spots(snvs: pd.DataFrame, steps: IntArray, hot_spots: Mapping[int, str]) -> FloatArray:
    """For each SNV, the bits of evidence that it is a hot spot from within half a step of its position."""
    owners = np.repeat(np.arange(len(snvs)), steps + 1)
    shifts = np.concatenate([np.arange(step + 1) - step // 2 for step in steps])
    nearby = snvs.iloc[owners]
    keys = variant_keys(nearby.assign(position=nearby["position"].to_numpy() + shifts))
    written = snvs["protein_change"].tolist() if "protein_change" in snvs else [""] * len(snvs)
    in_place, bits = [hot_spots.get(key) for key in snvs["key"].tolist()], np.zeros(len(snvs))
    for found in np.flatnonzero(np.isin(keys, list(hot_spots)) & (shifts != 0)):
        snv, change = owners[found], hot_spots[keys[found]]
        if change and change.removeprefix("p.") == written[snv].removeprefix("p.") and change != in_place[snv]:
            bits[snv] = _BITS_TO_REFUSE
        elif not written[snv] and in_place[snv] is None:
            bits[snv] = max(bits[snv], _BITS_BESIDE_HOT_SPOT)
    return bits


def shifted_hot_spots(calls: pd.DataFrame, n_samples: int, hot_spots: Sequence[Variants]) -> np.ndarray:
    """For each sample, the name of a call that has a hot spot's protein change but lies one base before it, or ""."""
    names = np.full(n_samples, "", object)
    for block in hot_spots if "protein_change" in calls else ():
        keys = pd.Index(block.keys)
        places = keys.get_indexer(variant_keys(calls.assign(position=calls["position"] + 1)))
        near = (places >= 0) & ~calls["key"].isin(keys)
        for row, change, place in zip(calls["row"][near], calls["protein_change"][near], places[near], strict=True):
            if change and change == block.columns[place].change:
                names[row] = block.columns[place].label
        # One hot spot in its own place shows that the file counts from 1, and that this is another way to the change.
        # An indel's key may be that of another spelling, and a typed mutation has no place, so places are looked up.
        if near.any():
            names[calls["row"][np.isin(variant_keys(calls), block.keys)]] = ""
    return names


@dataclass(frozen=True)
class Novelty:
    """The `centres` of the training patterns' clusters, and a `limit`: a distance that those seldom reached."""

    centres: FloatArray
    limit: float

    @classmethod
    def fit(cls, profiles: FloatArray, seed: int) -> "Novelty | None":
        from sklearn.cluster import KMeans

        n_clusters = min(_MAX_CLUSTERS, len(np.unique(profiles, axis=0)) // 25)
        if n_clusters < 2:
            return None
        clusters = KMeans(n_clusters, n_init=1, max_iter=30, random_state=seed).fit(profiles)
        centres = clusters.cluster_centers_[np.bincount(clusters.labels_, minlength=n_clusters) >= _MIN_CLUSTER]
        return cls(centres, _MARGIN * float(np.quantile(cls(centres, 0)._distance(profiles), 0.998)))

    def exceeded(self, profiles: FloatArray) -> BoolArray:
        return self._distance(profiles) > self.limit

    def _distance(self, profiles: FloatArray) -> FloatArray:
        squares = (profiles**2).sum(axis=1)[:, None] - 2 * profiles @ self.centres.T + (self.centres**2).sum(axis=1)
        return np.sqrt(squares.min(axis=1).clip(0))


def patterns(sequencing: Sequencing) -> dict[str, tuple[FloatArray, BoolArray]]:
    """The profiles whose novelty is judged, and the samples with enough mutations for one to mean anything."""
    evidence = sequencing.evidence
    changes = root_shares(change_counts(evidence.calls, len(evidence)))
    log_burden = np.log1p(burden(evidence.calls, len(evidence)) / sequencing.coverage.clip(0.01))
    spectrum = root_shares(np.nan_to_num(evidence.matrix(SBS96, vocabulary.SBS96)))
    return {
        CALLS: (np.column_stack([changes, log_burden / 6]), (changes**2).sum(axis=1) > 0.9),  # about 30 calls
        SBS96: (spectrum, ((spectrum**2).sum(axis=1) > 0.97) & ~sequencing.other_spectrum),  # about 100
    }
