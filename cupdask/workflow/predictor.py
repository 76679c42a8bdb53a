"""The samples that a saved model is asked about, from a cohort or from files, and the model made ready for them."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import pandas as pd

from cupdask.cluster.executor import Executor
from cupdask.cohort import log
from cupdask.cohort.selection import Edit, Evidence, SampleBlock, Selection
from cupdask.cohort.store import Cohort, empty_cohort, open_cohort
from cupdask.cohort.translations import Translations
from cupdask.errors import InputError, counted, some_of
from cupdask.evidence.views import DNA, including
from cupdask.ingestion.batch import BatchPlan, plan_batch, write_batch
from cupdask.ingestion.held import HeldBatch, HeldBlock
from cupdask.ingestion.input_files import InputFiles
from cupdask.ingestion.listing import listed_samples
from cupdask.modalities.pathology.modality import PATHOLOGY, Pathology
from cupdask.models.predictions import Predictions
from cupdask.models.steps import answer, answer_selection
from cupdask.models.store.folder import PACKAGED, SavedModel, load_model
from cupdask.models.translating import Translate, names_in, needed_by
from cupdask.numerics.arrays import FloatArray
from cupdask.options import Inputs
from cupdask.readers.genome.gene_names import ENSEMBL_GENE
from cupdask.sampling.case_mix import local_shares
from cupdask.sampling.masking import Masking
from cupdask.workflow.result_files import model_version

Block = SampleBlock | HeldBlock

logger = logging.getLogger(__name__)


_SMALL_SAMPLES = 4096


@dataclass(frozen=True)
class Samples:
    """Samples that are ready to be read block by block. `plan` is how they were made of files, if they were."""

    source: Cohort | HeldBatch
    plan: BatchPlan | None = None

    @classmethod
    def of_cohort(cls, cohort: Cohort) -> "Samples":
        """All the samples of a cohort, which must have some."""
        if not cohort.blocks:
            raise InputError(f"There is no sample in {cohort.url}.")
        return cls(cohort)

    @classmethod
    def of_files(cls, files: InputFiles, executor: Executor, url: str | None = None) -> "Samples":
        """Read files into a passing cohort at `url`, which the caller must remove; or without one, into memory."""
        name, empty, files = log.new_name(), empty_cohort(url or "memory"), replace(files, to_predict=True)
        if url:
            log.create_if_absent(url)
            log.write_group(f"{url}/data/{name}")
        plan = plan_batch(empty, name, files, listed_samples(files, empty), executor, url)
        if url:
            batch = write_batch(empty, name, plan, executor)
            log.publish(url, batch.record(name, 1))
            _tell(batch.report.rows_left_out, plan)
            return cls(open_cohort(url), plan)
        held = HeldBatch.of(plan)
        _tell(plan.rows_left_out(held.n_calls), plan)
        return cls(held, plan)

    @property
    def ids(self) -> list[str]:
        """The samples' ids, in the order of their blocks."""
        if self.plan:
            return self.plan.sheet["sample"].tolist()
        assert isinstance(self.source, Cohort)
        return self.source.samples["sample"].tolist()

    def blocks(self, most_samples: int | None = None) -> list[Block]:
        """The blocks. Stored ones are cut into pieces of `most_samples`, so that slow work spreads over workers."""
        if isinstance(self.source, HeldBatch):
            return list(self.source.blocks)
        blocks = self.source.everyone().blocks
        if most_samples is None:
            return list(blocks)
        return [
            replace(block, rows=block.rows[start : start + most_samples])
            for block in blocks
            for start in range(0, len(block), most_samples)
        ]


def require_one_source(cohort: object, inputs: Inputs) -> None:
    """Refuse a prediction of both a cohort and files, or of neither."""
    if cohort is None and not inputs.any_given:
        raise InputError("There is no evidence to answer from. Give --finding, --lab-report, --mutations or a cohort.")
    if cohort is not None and inputs.any_given:
        raise InputError("Give predict either a cohort or input files such as --mutations, and not both.")


def _tell(rows_left_out: Mapping[str, int], plan: BatchPlan) -> None:
    for reason, count in rows_left_out.items():
        logger.info(f"Left out {counted(count, 'mutation row')}: {reason}.")
    for note in plan.notes:
        logger.info(note)


@dataclass(frozen=True)
class Predictor:
    """A model with the `name` and `version` that its results carry.

    `priors` are its types' local shares, and `edit` puts the samples at hand into its terms.
    """

    saved: SavedModel
    name: str
    version: str
    priors: FloatArray | None = None
    edit: Edit | None = None

    @classmethod
    def load(cls, url: str) -> "Predictor":
        """A packaged model has its own name. Any other has its recipe's, which stays the same when it is moved."""
        saved = load_model(url)
        name = next((name for name, folder in PACKAGED.items() if folder == url), saved.name)
        return cls(saved, name, model_version(saved))

    def with_priors(self, table: str | None) -> "Predictor":
        """The same model under the local case mix of a table, if there is one."""
        return replace(self, priors=local_shares(table, self.saved.model.classes, self.saved.model.shares))

    def require_understood(self, differential: Sequence[str] | None) -> None:
        """Refuse a differential with a term that the model cannot place. In a sheet, that only gets a flag."""
        pathology = self.saved.model.modalities.get(PATHOLOGY)
        if isinstance(pathology, Pathology) and (
            unknown := pathology.likelihoods.considered(";".join(differential or ()))[1]
        ):
            raise InputError(
                f"--consider {some_of(unknown)} is not a cancer type, organ or OncoTree code that the model knows. "
                "Name an organ, such as lung, or one of the model's types, or 'other'."
            )

    def ready_for(self, samples: Samples) -> "Predictor":
        """The same model, able to read these samples' genome build and names for genes."""
        return replace(self, edit=evidence_edit(self.saved, samples.source))

    def answer(self, block: Block) -> tuple[Evidence, Predictions]:
        """A block's evidence and its predictions."""
        evidence, predictions = answer(self.saved.model, block, self.edit, self.priors)
        return evidence, noting_assumed_build(self.saved, block.build, predictions)

    def table(self, evidence: Evidence, predictions: Predictions) -> pd.DataFrame:
        """A block's rows of predictions.tsv."""
        return predictions.table(evidence.samples["sample"]).assign(model=f"{self.name}@{self.version}")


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
    hot_spots = saved.model.dna.hot_spots if saved.model.dna else []
    edit = Translate(Translations(chain, names), counterparts, cohort.build, placing, hot_spots)
    return edit if names or saved.model.dna else None


def predict_samples(
    saved: SavedModel, cohort: Cohort, selection: Selection, executor: Executor, as_test: bool = False
) -> Predictions:
    """`as_test` hides the sites of primaries and which samples are normal, as cross-validation does."""
    if not selection.blocks:
        raise InputError(f"There is no sample in {cohort.url}.")
    edit = evidence_edit(saved, cohort)
    if as_test:
        edit = partial(edit_and_mask, edit, Masking())
    edits = [executor.put(edit)] * len(selection.blocks) if edit else None
    predictions = answer_selection(saved.model, selection, executor, edits=edits, stage="Predicting")
    return noting_assumed_build(saved, cohort.build, predictions)


def noting_assumed_build(saved: SavedModel, build: str | None, predictions: Predictions) -> Predictions:
    """The predictions, with a flag where the samples' variants were read without a stated genome `build`."""
    if (model_build := _variants_build(saved)) and not build:
        with_dna = including(predictions.views, [DNA])
        either = f" or {saved.counterparts.build}" if saved.counterparts else ""
        note = f"genome build not stated and not clear from the positions, so assumed to be {model_build}{either}"
        predictions = predictions.flagged(predictions.flags.note(with_dna, "build_assumed", note))
    return predictions


def _spelling(cohort: Cohort | HeldBatch) -> tuple[Translations, bool]:
    """The chain and the gene table that came with the samples, and whether their mutations have Ensembl's ids."""
    if isinstance(cohort, HeldBatch):
        return cohort.translations, cohort.ensembl_genes
    return Translations.kept_by(cohort), any(record.ensembl_genes for record in cohort.records)


def _variants_build(saved: SavedModel) -> str | None:
    return saved.build if saved.model.dna else None


def edit_and_mask(edit: Edit | None, masking: Masking, evidence: Evidence) -> Evidence:
    """The evidence in a model's terms, without what a test hides."""
    return masking(edit(evidence) if edit else evidence)
