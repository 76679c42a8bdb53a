"""The papers' models and their comparators, each with one member: the hidden genome, LoCUP and boosting on genes."""

from abc import abstractmethod
from typing import Any, ClassVar, Literal, Self

from pydantic import Field

from cupdask.cohort.mutations import CallFilter
from cupdask.cohort.store import Cohort
from cupdask.errors import InputError
from cupdask.evidence.columns import Column
from cupdask.evidence.kinds import EXPRESSION, MUTATIONS, SBS96
from cupdask.evidence.views import DNA, RNA, View
from cupdask.learners.member import Learner
from cupdask.modalities.dna.features.blocks import CALLS, Changes, FeatureBlock, Genes, Spectrum, Variants
from cupdask.modalities.dna.features.design import DnaFeaturiser
from cupdask.modalities.dna.learners import ForestLearner, LassoLearner
from cupdask.modalities.dna.training import DnaPlan, Groundwork
from cupdask.modalities.resources import Resources
from cupdask.modalities.rna.gene_learners import (
    BoostingLearner,
    LinearSvmLearner,
    LogisticLearner,
    NeighboursLearner,
    RbfSvmLearner,
    SelectedGenesLearner,
)
from cupdask.modalities.rna.learners import LocupLearner, RidgeLearner
from cupdask.modalities.rna.modality import LOCUP
from cupdask.modalities.rna.space_fit import SpaceSettings
from cupdask.modalities.rna.training import RnaPlan
from cupdask.modalities.training import Plan
from cupdask.models.catalogue import Recipe
from cupdask.numerics.arrays import BoolArray
from cupdask.readers.vocabulary import SUBSTITUTIONS
from cupdask.sampling.training_set import TrainingSet

# With fewer spectra than this share, more is lost by leaving tumours out than by using six classes.
_ENOUGH_SPECTRA = 0.8


class _OfMutations(Recipe):
    """A model of screened variants and genes."""

    wants: ClassVar[str] = "mutations"
    gene_indicators: ClassVar[bool] = True

    calls: CallFilter = "nonsynonymous-snvs"
    inner_folds: int = Field(10, ge=2, le=50)

    @abstractmethod
    def learners(self) -> dict[str, Learner]: ...

    def meta_features(self) -> tuple[FeatureBlock, ...]:
        """The blocks that follow the screened columns."""
        return ()

    def usable(self, cohort: Cohort) -> BoolArray:
        needs = [MUTATIONS, *(block.needs for block in self.meta_features())]
        return ((cohort.samples["sample_type"] != "normal") & cohort.measured[needs].all(axis=1)).to_numpy()

    def plans(self, everyone: TrainingSet, resources: Resources) -> dict[str, Plan]:
        settings = self.model_dump()
        variants, genes = (settings.get("n_variants", 0), self.calls), (settings.get("n_genes", 0), self.calls)
        block_rows = settings.get("block_rows", len(everyone))
        return {DNA: DnaPlan(self.learners(), self._featuriser, variants, genes, block_rows)}

    def _featuriser(self, known: Groundwork) -> DnaFeaturiser:
        gene_columns = tuple(Column(CALLS, "mutated", gene=gene) for gene in known.genes)
        screened: list[FeatureBlock] = [
            Variants.of(known.variants, self.calls),
            Genes(gene_columns, self.calls, self.gene_indicators),
        ]
        blocks = tuple(block for block in (*screened, *self.meta_features()) if block.columns)
        if not blocks:
            raise InputError(
                f"No two training tumours share a variant or gene of the kind '{self.calls}', so there is "
                "nothing to learn from. If the files give no consequences, try --set calls=all."
            )
        needed = View(block.columns[0].block for block in blocks)
        return DnaFeaturiser(known.assay, blocks, (), (needed,), self.calls, getattr(self, "per_sqrt_burden", False))


class _Lasso(LassoLearner, _OfMutations):
    """A recipe whose one member is a group lasso on mutations."""

    def learners(self) -> dict[str, Learner]:
        return {"dna-lasso": self}


class HiddenGenome(_Lasso):
    """Screened variants, with genes and the spectrum as meta-features. The paper keeps those that rank below 250."""

    gene_indicators: ClassVar[bool] = False

    n_variants: int = Field(249, ge=0, le=20_000)
    n_genes: int = Field(500, ge=0, le=20_000)
    spectrum: Literal["auto", "sbs96", "substitutions"] = "auto"
    per_sqrt_burden: bool = False

    def suited_to(self, cohort: Cohort) -> Self:
        if self.spectrum != "auto":
            return self
        enough = cohort.measured[SBS96][cohort.measured[MUTATIONS]].mean() >= _ENOUGH_SPECTRA
        return self.model_copy(update={"spectrum": "sbs96" if enough else "substitutions"})

    def meta_features(self) -> tuple[FeatureBlock, ...]:
        if self.spectrum == "sbs96":
            return (Spectrum.of(SBS96, shares=False),)
        return (Changes.of(CALLS, SUBSTITUTIONS, self.calls, shares=False),)


class RecordedVariants(_Lasso):
    """The lasso on screened variants alone, blind to new ones. The paper keeps those that rank below 1,000."""

    n_variants: int = Field(999, ge=1, le=20_000)


class GeneLasso(_Lasso):
    """The lasso on whether each gene is mutated."""

    n_genes: int = Field(500, ge=1, le=20_000)


class GeneForest(_OfMutations):
    """A random forest on whether each gene is mutated."""

    storable: ClassVar[bool] = False

    n_genes: int = Field(500, ge=1, le=20_000)
    n_trees: int = Field(300, ge=1, le=10_000)
    inner_folds: int = Field(3, ge=2, le=50)

    def learners(self) -> dict[str, Learner]:
        return {"dna-forest": ForestLearner(self.n_trees)}


class _OfExpression(Recipe):
    """A recipe that is its own learner, under the name `member_name`, with the settings of the space."""

    wants: ClassVar[str] = "expression"
    member_name: ClassVar[str]

    min_expressed: float = Field(0.1, ge=0, le=1)
    max_genes: int = Field(5000, ge=10, le=100_000)
    max_components: int = Field(200, ge=2, le=2000)

    def usable(self, cohort: Cohort) -> BoolArray:
        return cohort.measured[EXPRESSION].to_numpy()

    def boosts_across_workers(self, everyone: TrainingSet | None, least_share: float = 1) -> bool:
        return isinstance(self, SelectedGenesLearner) and self.ranks_across_workers(everyone, self.max_genes)

    def plans(self: Any, everyone: TrainingSet, resources: Resources) -> dict[str, Plan]:
        space = SpaceSettings(self.min_expressed, self.max_genes, self.max_components)
        return {RNA: RnaPlan({self.member_name: self}, space)}


class Locup(LocupLearner, _OfExpression):
    """Each biopsy as a mixture of one tumour type and the tissue that it was taken from."""

    member_name = LOCUP


class Ridge(RidgeLearner, _OfExpression):
    """Ridge regression on the principal components."""

    member_name = "rna-ridge"


class XgboostGenes(BoostingLearner, _OfExpression):
    """Boosted trees on selected genes."""

    member_name = "rna-xgboost"


class Logistic(LogisticLearner, _OfExpression):
    """Logistic regression on selected genes."""

    member_name = "rna-logistic"


class LinearSvm(LinearSvmLearner, _OfExpression):
    """A linear support vector machine on selected genes."""

    member_name = "rna-svm-linear"


class RbfSvm(RbfSvmLearner, _OfExpression):
    """A support vector machine with a Gaussian kernel, on selected genes."""

    member_name, storable = "rna-svm-rbf", False


class NearestNeighbours(NeighboursLearner, _OfExpression):
    """Nearest neighbours on selected genes."""

    member_name, storable = "rna-knn", False
