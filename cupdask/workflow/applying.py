"""Applying a saved model to samples, whether they are in a cohort or in files."""

from functools import partial

from cupdask.cluster.executor import Executor
from cupdask.cohort.selection import Edit, Evidence, Selection
from cupdask.cohort.store import Cohort
from cupdask.cohort.translations import Translations
from cupdask.errors import InputError
from cupdask.evidence.views import DNA, including
from cupdask.ingestion.held import HeldBatch
from cupdask.models.predictions import Predictions
from cupdask.models.store.folder import SavedModel
from cupdask.models.translating import Translate, names_in, needed_by
from cupdask.numerics.arrays import FloatArray
from cupdask.readers.genome.gene_names import ENSEMBL_GENE
from cupdask.sampling.masking import Masking

_SMALL_SAMPLES = 4096


def is_small(selection: Selection) -> bool:
    """Whether these samples are too few to be worth starting a cluster for."""
    return len(selection) <= _SMALL_SAMPLES


def evidence_edit(saved: SavedModel, cohort: Cohort | HeldBatch) -> Edit | None:
    """What must be done to a block of this cohort before this model reads it, if anything.

    Genes and indels take the model's spelling, mutations move to its genome build, and typed ones join a file's.
    """
    kept, ensembl_genes = _spelling(cohort)
    build, chain = _variants_build(saved), None
    counterparts = saved.counterparts if build and not cohort.build else None
    if build and cohort.build and build != cohort.build:
        chains = (one.towards(build) for one in (saved.translations.chain, kept.chain) if one)
        chain = next((one for one in chains if one and one.source == cohort.build), None)
        if not chain and saved.counterparts and saved.counterparts.build == cohort.build:
            counterparts = saved.counterparts
        elif not chain:
            raise InputError(
                f"The samples' mutations are on {cohort.build}, but the model's variants are on {build}. "
                f"Pass --chain {cohort.build}_to_{build}.chain.gz with the files, or train the model with it."
            )
    names = saved.translations.gene_names or needed_by(saved.model, None, kept).gene_names
    by_id = saved.model.dna and ensembl_genes
    if by_id and not names and not any(map(ENSEMBL_GENE.fullmatch, names_in(saved.model))):
        raise InputError(
            "The samples' mutations name genes by Ensembl id, which the model does not know. "
            "Pass --gene-table with HGNC's table with the files, or train the model with it."
        )
    placing = (saved.gene_places, saved.model.dna) if saved.gene_places and saved.model.dna else None
    hot_spots, adds_typed = saved.model.dna.hot_spots if saved.model.dna else [], saved.model.listed is not None
    edit = Translate(Translations(chain, names), counterparts, cohort.build, placing, hot_spots, adds_typed)
    return edit if names or saved.model.dna else None


def predict_samples(
    saved: SavedModel,
    cohort: Cohort,
    selection: Selection,
    executor: Executor,
    as_test: bool = False,
    priors: FloatArray | None = None,
) -> Predictions:
    """`as_test` hides the sites of primaries and which samples are normal, as cross-validation does."""
    if not selection.blocks:
        raise InputError(f"There is no sample in {cohort.url}.")
    edit = evidence_edit(saved, cohort)
    if as_test:
        edit = partial(_as_in_a_test, edit)
    edits = [executor.put(edit)] * len(selection.blocks) if edit else None
    predictions = saved.model.predict(selection, executor, edits=edits, priors=priors, stage="Predicting")
    return noting_assumed_build(saved, cohort.build, predictions)


def noting_assumed_build(saved: SavedModel, build: str | None, predictions: Predictions) -> Predictions:
    """The predictions, with a flag where the samples' variants were read without a stated genome `build`."""
    if (model_build := _variants_build(saved)) and not build:
        with_dna = including(predictions.views, [DNA])
        either = f" or {saved.counterparts.build}" if saved.counterparts else ""
        note = f"genome build neither stated nor evident, taken to be {model_build}{either}"
        predictions = predictions.flagged(predictions.flags.note(with_dna, "build_assumed", note))
    return predictions


def _spelling(cohort: Cohort | HeldBatch) -> tuple[Translations, bool]:
    """The chain and the gene table that came with the samples, and whether their mutations have Ensembl's ids."""
    if isinstance(cohort, HeldBatch):
        return cohort.translations, cohort.ensembl_genes
    return Translations.kept_by(cohort), any(record.ensembl_genes for record in cohort.records)


def _variants_build(saved: SavedModel) -> str | None:
    return saved.build if saved.model.dna else None


def _as_in_a_test(edit: Edit | None, evidence: Evidence) -> Evidence:
    return Masking()(edit(evidence) if edit else evidence)
