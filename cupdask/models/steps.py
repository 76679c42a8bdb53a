"""How a model answers for a block of samples, in four steps: read, score, weigh and decide."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any, Protocol

import numpy as np

from cupdask.calibration.calibration import MIN_PROBABILITY, Calibrated
from cupdask.cluster.executor import Executor
from cupdask.cohort.selection import Edit, Evidence, Selection
from cupdask.evidence import kinds
from cupdask.evidence.flags import Flags
from cupdask.evidence.ledger import ledger_flags
from cupdask.evidence.views import DNA, RNA, emptied, including, view_name, views_of
from cupdask.modalities.clinical.modality import SEX, ruled_out_for
from cupdask.modalities.modality import Opinion, together
from cupdask.modalities.pathology.modality import PATHOLOGY, facts_beyond
from cupdask.models.model import Model
from cupdask.models.predictions import Predictions
from cupdask.numerics.arrays import BoolArray, FloatArray
from cupdask.readers.clinical.sheet import is_panel
from cupdask.readers.text.cells import name_key
from cupdask.sampling.labels import OTHER

_LEAST_AGREEMENT = 0.25
_LEAST_SHARE = 1e-4
_POINTS = 0.4  # a leading type with this probability is more than a guess


class Block(Protocol):
    """Some samples, whether they are stored or in memory."""

    def read(self, kinds: Collection[str], protein_changes: bool = False) -> Evidence: ...


@dataclass(frozen=True)
class Weighed:
    """What the weighing of a block gives.

    `opinions` are those of the sources that were used, such as "DNA", and `context` is that of the clinical facts.
    `answers` are from all of them together. With several sources, `alone` has each one's answers without the others.
    `members` has the probabilities of each member of an ensemble.
    """

    opinions: Mapping[str, Opinion]
    context: Opinion
    answers: Calibrated
    alone: Mapping[str, Calibrated]
    members: Mapping[str, FloatArray]

    @property
    def opinion(self) -> Opinion:
        """All that was used, as one."""
        return together([*self.opinions.values(), self.context])


def answer(
    model: Model, block: Block, edit: Edit | None = None, priors: FloatArray | None = None
) -> tuple[Evidence, Predictions]:
    """A block's evidence and its predictions. `priors` are the classes' local shares."""
    evidence = read(model, block, edit)
    opinions = score(model, evidence)
    weighed = weigh(model, evidence, opinions, priors)
    return evidence, decide(model, evidence, weighed)


def answer_selection(
    model: Model,
    selection: Selection,
    executor: Executor,
    *,
    edits: Sequence[Any] | None = None,
    priors: FloatArray | None = None,
    stage: str | None = None,
) -> Predictions:
    """The predictions for many blocks. `edits` has, for each block, an `Edit` or the future of one."""
    pairs = list(zip(selection.blocks, edits or [None] * len(selection.blocks), strict=True))
    return Predictions.concatenate(executor.map(_predictions, pairs, executor.put(model), priors, stage=stage))


def _predictions(pair: tuple[Block, Edit | None], model: Model, priors: FloatArray | None) -> Predictions:
    return answer(model, *pair, priors)[1]


def read(model: Model, block: Block, edit: Edit | None, more_kinds: Collection[str] = ()) -> Evidence:
    """The evidence that the model uses, with its ledger. An `edit` puts it into the model's terms, or hides some."""
    evidence = block.read({*model.needs, *more_kinds, kinds.LEDGER}, protein_changes=True)
    evidence = edit(evidence) if edit else evidence
    for modality in model.modalities.values():
        evidence = modality.screened(evidence)
    return evidence


def score(model: Model, evidence: Evidence) -> dict[str, Opinion]:
    """Each modality's opinion, from its own evidence alone."""
    return {
        name: modality.opinion(evidence)
        if modality.has_evidence(evidence)
        else Opinion.silent(modality.members, len(evidence), len(model.classes))
        for name, modality in model.modalities.items()
    }


def weigh(model: Model, evidence: Evidence, opinions: Mapping[str, Opinion], priors: FloatArray | None) -> Weighed:
    """Choose each source's opinion, set aside those that cannot be trusted, and add the rest to the prior."""
    calibration, nothing = model.calibration, Opinion.silent({}, len(evidence), len(model.classes))
    facts = {name: opinion for name, opinion in opinions.items() if name not in model.molecular}
    context = together([nothing, *facts.values()])
    by_source = _opinions_in_use(model, {name: opinions[name] for name in model.molecular}, context)
    molecular = together(by_source.values())
    if facts:
        leading = np.nan_to_num(calibration.stack.logits(molecular + context)).argmax(axis=1)
        facts = {name: model.modalities[name].reconsidered(one, evidence, leading) for name, one in facts.items()}
        context = together(facts.values())
    with np.errstate(divide="ignore"):
        shift = None if priors is None else np.log(priors / model.shares.clip(1e-9))
    alone = {source: calibration.apply(one + context, shift) for source, one in by_source.items() if len(by_source) > 1}
    members = {
        member: probabilities
        for name in model.molecular
        for member, probabilities in calibration.stack.member_probabilities(opinions[name]).items()
    }
    return Weighed(by_source, context, calibration.apply(molecular + context, shift), alone, members)


def _opinions_in_use(model: Model, opinions: dict[str, Opinion], context: Opinion) -> dict[str, Opinion]:
    """Each source's opinion, which is silent on the samples that it cannot judge and another source can."""
    modalities = model.molecular
    for first, second in combinations(opinions, 2):
        if modalities[first].source == modalities[second].source:
            gives_way = opinions[first].scored & (~opinions[first].flags.refused | opinions[second].flags.refused)
            opinions[second] = opinions[second].set_aside(gives_way & opinions[second].scored)
    opinions = {name: _within_its_types(model, name, opinions, context) for name in opinions}

    any_sound = np.any([one.scored & ~one.flags.refused for one in opinions.values()], axis=0)
    tumour_shown = np.any([modalities[name].shows_tumour(one) for name, one in opinions.items()], axis=0)
    by_source: dict[str, list[Opinion]] = {}
    for name, opinion in opinions.items():
        modality = modalities[name]
        aside = any_sound & opinion.flags.refused & ~modality.insists(opinion, tumour_shown)
        by_source.setdefault(modality.source, []).append(opinion.set_aside(aside, f"{modality.words} not used: "))
    return {source: together(alternatives) for source, alternatives in by_source.items()}


def _within_its_types(model: Model, name: str, opinions: Mapping[str, Opinion], context: Opinion) -> Opinion:
    """A modality cannot judge a sample for which another source points to a type that it has not learnt."""
    modality, opinion = model.modalities[name], opinions[name]
    flags, unknown = opinion.flags, model.unknown_to(name)
    for other_name, other in opinions.items():
        source = model.modalities[other_name].source
        if source != modality.source and unknown.any() and (opinion.scored & other.scored).any():
            answers = model.calibration.apply(other + context)
            points = unknown[answers.leading] & (np.nan_to_num(answers.probabilities).max(axis=1) >= _POINTS)
            leading = np.array(model.classes, object)[answers.leading]
            reasons = f"{source} points to " + leading + f", which the model cannot recognise from {modality.words}"
            code = f"beyond_{modality.needs[0]}"
            flags = flags.refuse(opinion.scored & ~other.flags.refused & points, code, reasons.__getitem__)
    return replace(opinion, flags=flags)


def decide(model: Model, evidence: Evidence, weighed: Weighed) -> Predictions:
    """Call the leading type if it is likely enough, and no flag refuses the sample."""
    answers, opinion = weighed.answers, weighed.opinion
    scored, names = ~np.isnan(answers.probabilities[:, 0]), np.array(model.classes, object)
    views = emptied(opinion.views, ~scored)
    flags = ledger_flags(evidence.records_of(kinds.LEDGER), len(evidence)) + opinion.flags.settled()
    flags = _cannot_be_judged(model, evidence, scored, flags)
    flags = _sources_disagree(model, weighed.alone, flags)
    flags = _against_sex(model, evidence, opinion, weighed, flags)
    flags = _against_priors(answers, names, flags)
    flags += _objections(model, evidence, answers, scored)
    flags = flags.note(
        answers.confident & ~answers.trusted & ~flags.refused,
        "untrusted_type",
        lambda row: _why_untrusted(names[answers.leading[row]]),
    )
    flags = _evidence_unused(model, evidence, weighed, views, flags)
    flags = _lists_of_unknown_panels(model, evidence, flags)
    return Predictions(
        model.classes,
        answers.probabilities,
        answers.sets,
        answers.called & ~flags.refused,
        answers.thresholds,
        views,
        np.where(scored, _sources_in_a_word(weighed.opinions), ""),
        flags,
        opinion.purity,
        opinion.burden,
        weighed.members,
        {source: alone.probabilities for source, alone in weighed.alone.items()},
    )


def _sources_in_a_word(opinions: Mapping[str, Opinion]) -> np.ndarray:
    used = views_of({source.lower(): opinion.scored for source, opinion in opinions.items()})
    words = {sources: "both" if sources == {DNA, RNA} else view_name(sources) for sources in set(used)}
    return np.array([words[sources] for sources in used], object)


def _cannot_be_judged(model: Model, evidence: Evidence, scored: BoolArray, flags: Flags) -> Flags:
    modalities = model.molecular.values()
    is_measured = np.any([evidence.has(modality.needs[0]) for modality in modalities], axis=0)
    wanted = {modality.source: modality.needs[0] for modality in reversed(modalities)}
    return (
        flags.refuse(~is_measured, "not_measured", f"not measured: {' or '.join(reversed(wanted.values()))}")
        .refuse_once(~scored, "unknown_view", "the model was not trained for this combination of evidence")
        .refuse(
            (evidence.samples["sample_type"] == "normal").to_numpy(),
            "declared_normal",
            "the sample is declared to be normal tissue, and has no tissue of origin to name",
        )
    )


def _sources_disagree(model: Model, alone: Mapping[str, Calibrated], flags: Flags) -> Flags:
    """Refuse if each source is sure of another type, or if together they look much more like two tumours than one."""
    names = np.array(model.classes, object)
    for (first, one), (second, other) in combinations(alone.items(), 2):
        least_sure = np.minimum(one.probabilities.max(axis=1), other.probabilities.max(axis=1))
        differ = ~np.isnan(least_sure) & (one.leading != other.leading)
        # The Bayes factor for one tumour against two that were drawn at random
        agreement = (one.as_trained * other.as_trained) @ (1 / model.shares.clip(_LEAST_SHARE))
        clash = differ & ((least_sure >= MIN_PROBABILITY) | (agreement < _LEAST_AGREEMENT)) & ~flags.refused
        by_first, by_second = names[one.leading], names[other.leading]
        refusals = f"{first} and {second} disagree: " + by_first + " against " + by_second + ", so check for a mix-up"
        notes = f"{first} favours " + by_first + f", but {second} favours " + by_second
        flags = flags.refuse(clash, "modalities_disagree", refusals.__getitem__)
        flags = flags.note(differ, "modalities_lean_apart", notes.__getitem__)
    return flags


def _against_sex(model: Model, evidence: Evidence, opinion: Opinion, weighed: Weighed, flags: Flags) -> Flags:
    """Refuse if the leading type is ruled out, or one that a modality is sure of. Note one that would have led."""
    scored, leading = ~np.isnan(weighed.answers.probabilities[:, 0]), weighed.answers.leading
    impossible = ruled_out_for(evidence.samples["sex"], model.ruled_out) & scored[:, None]
    if not impossible.any():
        return flags
    rows, names = np.arange(len(impossible)), np.array(model.classes, object)
    flags = flags.refuse(
        impossible[rows, leading], "against_sex", lambda row: f"the patient's sex rules out {names[leading[row]]}"
    )
    if SEX not in opinion.logits:
        return flags
    for name, modality in model.molecular.items():
        said = np.array([weighed.members[member] for member in modality.members if member in weighed.members])
        mean = np.nansum(said, axis=0) / np.isfinite(said[:, :, :1]).sum(axis=0).clip(1)
        sure_of, is_sure = mean.argmax(axis=1), mean.max(axis=1) >= MIN_PROBABILITY
        reasons = "the evidence points to " + names[sure_of] + ", which the patient's sex rules out"
        against = impossible[rows, sure_of] & is_sure & including(opinion.views, [name])
        flags = flags.refuse(against & ~flags.has("against_sex"), "against_sex", reasons.__getitem__)
    otherwise = np.nan_to_num(model.calibration.stack.logits(opinion.without(SEX))).argmax(axis=1)
    return flags.note(
        impossible[rows, otherwise] & ~flags.refused,
        "sex_changed_leader",
        lambda row: f"the patient's sex rules out {names[otherwise[row]]}, which would otherwise lead",
    )


def _objections(model: Model, evidence: Evidence, answers: Calibrated, scored: BoolArray) -> Flags:
    """The flags for clinical facts that contradict the answer, or that the model cannot use."""
    flags = Flags.none(len(evidence)) if PATHOLOGY in model.modalities else facts_beyond(evidence).only(scored)
    for modality in model.modalities.values():
        flags += modality.objections(evidence, np.nan_to_num(answers.probabilities), answers.called)
    return flags


def _against_priors(answers: Calibrated, names: np.ndarray, flags: Flags) -> Flags:
    as_trained = np.nan_to_num(answers.as_trained)
    favourite = as_trained.argmax(axis=1)
    return flags.refuse(
        (as_trained.max(axis=1) >= MIN_PROBABILITY)
        & (answers.probabilities[np.arange(len(favourite)), favourite] == 0),
        "against_priors",
        lambda row: f"the evidence points to {names[favourite[row]]}, which --priors rules out",
    )


def _why_untrusted(name: str) -> str:
    if name == OTHER:
        return "the tumour is most like the rare types pooled as 'other', which are never called"
    return f"calls of {name} on such evidence were too few or too often wrong in cross-validation"


def _evidence_unused(model: Model, evidence: Evidence, weighed: Weighed, views: np.ndarray, flags: Flags) -> Flags:
    """Note the types that the evidence could not have named, and what the user gave that was left aside."""
    is_alone = np.sum([opinion.scored for opinion in weighed.opinions.values()], axis=0) == 1
    for name, modality in model.molecular.items():
        if (unknown := model.unknown_to(name)).any():
            wording = f"{modality.words} alone cannot name {', '.join(np.array(model.classes)[unknown])}"
            code = f"types_beyond_{modality.needs[0]}"
            flags = flags.note(including(views, [name]) & is_alone & ~flags.refused, code, wording)
    for kind in kinds.KINDS.values():
        if kind.name not in kinds.BY_PRODUCTS and evidence.has(kind.name).any():
            flags = _kind_unused(model, kind, evidence, views, flags)
    for modality in model.modalities.values():
        flags += modality.unused(evidence, views).only(views.astype(bool))
    return flags


def _kind_unused(model: Model, kind: kinds.Kind, evidence: Evidence, views: np.ndarray, flags: Flags) -> Flags:
    """Note a kind of evidence that no modality reads, or that one reads only beside another kind, which is missing."""
    if kind.name not in model.needs:
        return flags.note(evidence.has(kind.name), "kind_unused", f"{kind.words} not used by this model")
    beside = {name: modality.needs[0] for name, modality in model.molecular.items() if kind.name in modality.needs}
    is_read = np.any([evidence.has(other) | including(views, [name]) for name, other in beside.items()], axis=0)
    wording = f"{kind.words} not used without {' or '.join(map(kinds.words_for, beside.values()))}"
    return flags.note(evidence.has(kind.name) & ~is_read & views.astype(bool) & bool(beside), "kind_unused", wording)


def _lists_of_unknown_panels(model: Model, evidence: Evidence, flags: Flags) -> Flags:
    """Note a list of findings from a panel whose genes the model does not know."""
    assays, known = evidence.samples["assay"], model.dna.featuriser.assay.panels if model.dna else {}
    is_list = evidence.has(kinds.FINDINGS) & ~evidence.has(kinds.MUTATIONS)
    unknown = is_list & is_panel(assays) & ~evidence.has(kinds.PANEL) & ~flags.refused
    unknown[unknown] = [name_key(assay) not in known for assay in assays.array[unknown]]
    wording = "the model does not know which genes this panel covers, so it reads the findings as those of any panel"
    return flags.note(unknown, "undeclared_panel", wording)
