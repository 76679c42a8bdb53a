"""Fitting a trained model to a centre's own labelled tumours, without the data that it was trained on."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from cupdask.calibration.adapting import (
    FEWEST_TUMOURS,
    NETWORK,
    CentreRows,
    fit_centre,
    mix_of,
    name_of,
    selection_offsets,
)
from cupdask.calibration.calibration import COUNTS, Calibrated, Calibration, CentreFit, Record
from cupdask.cluster.executor import Executor
from cupdask.cohort.selection import Edit, Evidence, SampleBlock, Selection
from cupdask.evidence import kinds
from cupdask.evidence.views import DNA, View, by_richest, including, richest
from cupdask.modalities.dna.members import NetworkOnColumns
from cupdask.modalities.modality import Opinion
from cupdask.models.model import Model
from cupdask.models.steps import decide, read, score, weigh
from cupdask.numerics.arrays import BoolArray, IntArray
from cupdask.numerics.network.correction import fit_correction
from cupdask.numerics.rowwise import Rowwise, order_of_folds
from cupdask.sampling.masking import Masking

_FEWEST_TO_TUNE = 100
_OF_STRUCTURE = kinds.SEGMENTS, kinds.COPY_NUMBER, kinds.FUSIONS


@dataclass(frozen=True)
class Consulted(Rowwise):
    """A model's opinions of some tumours: as they are, and cut down to the poorer evidence that others will have."""

    tumours: IntArray
    is_whole: np.ndarray
    opinion: Opinion
    values: csr_array  # the DNA features, if the model has a network to tune


@dataclass(frozen=True)
class Centre:
    """What is known of a centre's tumours, by their numbers.

    `possible` is (n_tumours, n_classes): a tumour's class, or each class of the group that it is labelled with. A label
    below 0 is such a group, or a type that the model lacks. The mix of types is learnt from every patient, if the cases
    are `consecutive`. The weights, the threshold and the records need a tumour's very type.
    """

    labels: IntArray
    folds: IntArray
    is_patient: BoolArray  # true for one tumour of each patient
    possible: BoolArray
    consecutive: bool

    @property
    def is_group(self) -> BoolArray:
        return (self.labels < 0) & self.possible.any(axis=1)


@dataclass(frozen=True)
class Adaptation:
    """The adapted model, and what was adapted in each row of its rules, with that row's number of tumours.

    `parent` and `adapted` answer for the tumours as they are, the latter each without its fold. Some are `refused`.
    """

    model: Model
    views: Mapping[View, tuple[str, int]]
    parent: Calibrated
    adapted: Calibrated
    refused: BoolArray


def consult(model: Model, selection: Selection, edit: Edit | None, executor: Executor) -> Consulted:
    """Ask a model about these tumours, which are numbered in their order."""
    pairs = list(zip(selection.blocks, selection.split(np.arange(len(selection))), strict=True))
    shared = executor.put(model), executor.put(edit)
    return Consulted.concatenate(executor.map(_consult, pairs, *shared, stage="Predicting"))


def adapted(model: Model, consulted: Consulted, centre: Centre) -> Adaptation:
    """Fit the model to the centre's tumours, of which it gave the opinions `consulted`."""
    parent, tumours, n_folds = model.calibration, consulted.tumours, centre.folds.max() + 1
    log_probabilities = np.log(parent.apply(consulted.opinion).as_trained.clip(1e-300))
    labels, folds, is_patient = centre.labels[tumours], centre.folds[tumours], centre.is_patient[tumours]
    rows = CentreRows(tumours, labels, folds, is_patient, consulted.opinion, log_probabilities)
    name = f"dna-correction-{len(model.dna.members) if model.dna else 0}"  # an adapted parent may have one already
    if corrections := _corrections(model, rows, consulted.values, n_folds):
        logits = [one.network.logits(consulted.values[rows.folds == fold]) for fold, one in enumerate(corrections[:-1])]
        held_out = np.concatenate(logits)[order_of_folds(rows.folds)]
        held_out[~including(rows.opinion.views, [DNA])] = np.nan
        rows = replace(rows, opinion=replace(rows.opinion, logits={**rows.opinion.logits, name: held_out}))

    fits, sizes, has_type = {}, {}, ~centre.is_group[tumours]
    for facts, served in by_richest({facts: facts for facts in parent.rules}, rows.opinion.views):
        sizes[facts] = len(set(tumours[served & has_type & ~rows.opinion.flags.refused]))
        if sizes[facts] >= FEWEST_TUMOURS:
            tuned = name if corrections else None
            fits[facts] = fit_centre(rows.take(served & has_type), parent.rules[facts], model.shares, tuned, n_folds)
    *by_fold, final = (_calibration(model, fits, centre, fold) for fold in range(n_folds + 1))
    by_own_fold = [one.apply(rows.opinion.take(rows.folds == fold)) for fold, one in enumerate(by_fold)]
    answers = Calibrated.from_folds(by_own_fold, rows.folds)

    def record(chosen: BoolArray) -> Record:
        counted = np.flatnonzero(chosen & has_type & rows.is_patient)
        counted = counted[~pd.Series(tumours[counted]).duplicated().to_numpy()]
        called = answers.called & ~rows.opinion.flags.refused
        found = Record.of(rows.labels[counted], answers.leading[counted], called[counted], len(model.classes))
        return replace(found, is_local=True)

    tested = np.array([parent.tested_view(facts) for facts in rows.opinion.views], object)
    local = {
        facts: record((tested == facts) & ~rows.opinion.flags.refused) for facts in dict.fromkeys(tested[has_type])
    }
    modalities = dict(model.modalities)
    if model.dna and corrections and any(name_of(by_fold[-1]) == NETWORK for by_fold in fits.values()):
        modalities[DNA] = replace(model.dna, members={**model.dna.members, name: corrections[-1]})
    calibration = replace(final, records=_records(parent, final, local, len(model.classes)))
    performance, whole = record(consulted.is_whole).by_class(model.classes), consulted.opinion.take(consulted.is_whole)
    return Adaptation(
        replace(model, modalities=modalities, calibration=calibration, performance=performance),
        {facts: (name_of(fits[facts][-1] if facts in fits else None), size) for facts, size in sizes.items()},
        parent.apply(whole),
        answers.take(consulted.is_whole),
        whole.flags.refused,
    )


def _calibration(
    model: Model, fits: Mapping[View, Sequence[CentreFit | None]], centre: Centre, fold: int
) -> Calibration:
    """The adapted calibration, as fitted without one fold. A fold past the last gives the final one."""
    rules = dict(model.calibration.rules)
    for facts, by_fold in fits.items():
        if fit := by_fold[fold]:
            rules[facts] = replace(rules[facts], centres=(*rules[facts].centres, fit))
    if centre.consecutive:
        possible = centre.possible[centre.is_patient & (centre.folds != fold)]
        mix, seen = mix_of(possible, model.shares), possible.any(axis=0)
        rules = {facts: replace(rule, local_mix=mix, local_types=seen) for facts, rule in rules.items()}
    return replace(model.calibration, rules=rules)


def _records(
    parent: Calibration, final: Calibration, local: Mapping[View, Record], n_classes: int
) -> dict[View, Record]:
    """The adapted model's records. The parent's stays only where its rule is unchanged and the centre had few calls."""
    untested = Record(np.zeros((len(COUNTS), n_classes), np.int64), is_local=True)
    kept = {
        facts: record
        for facts, record in parent.records.items()
        if richest(final.rules, facts) is richest(parent.rules, facts)
        and local.get(facts, untested).of_class(None)["calls"] < FEWEST_TUMOURS
    }
    return {**dict.fromkeys(parent.records, untested), **local, **kept}


def _network(model: Model) -> NetworkOnColumns | None:
    members = model.dna.members.values() if model.dna else ()
    return next((member for member in members if isinstance(member, NetworkOnColumns)), None)


def _corrections(model: Model, rows: CentreRows, values: csr_array, n_folds: int) -> list[NetworkOnColumns] | None:
    """The network, tuned to correct the whole model: without each fold, and last with all the tumours."""
    usable = including(rows.opinion.views, [DNA]) & ~rows.opinion.flags.refused & (rows.labels >= 0)
    usable &= ~np.isnan(rows.log_probabilities[:, 0])
    if not (member := _network(model)) or len(np.unique(rows.tumours[usable])) < _FEWEST_TO_TUNE:
        return None
    weights, tuned = 1 / np.bincount(rows.tumours, usable).clip(1)[rows.tumours], []
    for fold in range(n_folds + 1):
        chosen = usable & (rows.folds != fold)
        labels = rows.labels[chosen]
        offsets = rows.log_probabilities[chosen].clip(np.log(1e-9)) + selection_offsets(labels, model.shares)
        tuned.append(fit_correction(member.network, values[chosen], labels, offsets, weights[chosen]))
    return [NetworkOnColumns.of(network) for network in tuned]


def _consult(pair: tuple[SampleBlock, IntArray], model: Model, edit: Edit | None) -> Consulted:
    block, tumours = pair
    evidence = read(model, block, edit, model.listed.lister.needs if model.listed else ())
    pieces: list[Consulted] = []
    for version in _versions(model, Masking()(evidence)):
        weighed, values = weigh(model, version, score(model, version), None), csr_array((len(block), 0))
        opinion = replace(weighed.opinion, flags=decide(model, version, weighed).flags)
        if model.dna and _network(model):
            values = model.dna.featuriser.transform(model.dna.read(version)).values
        piece = Consulted(tumours, np.full(len(block), not pieces), opinion, values)
        pieces.append(piece.take(opinion.scored & (opinion.views != pieces[0].opinion.views)) if pieces else piece)
    return Consulted.concatenate(pieces)


def _versions(model: Model, evidence: Evidence) -> Iterator[Evidence]:
    """The tumours as they are; then with DNA alone, RNA alone, mutations alone, and as lists of findings."""
    yield evidence
    if not evidence.has(kinds.MUTATIONS).any():
        return
    if model.rna and evidence.has(kinds.EXPRESSION).any():
        yield Masking((kinds.MUTATIONS, kinds.FINDINGS))(evidence)
        yield (evidence := Masking((kinds.EXPRESSION,))(evidence))
    if any(evidence.has(kind).any() for kind in _OF_STRUCTURE if kind in model.needs):
        yield Masking((*_OF_STRUCTURE, kinds.FINDINGS))(evidence)
    if model.listed:
        yield model.listed.as_typed(evidence)
