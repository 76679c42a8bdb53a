"""A fitted model of mutations: a featuriser, and a classifier of its rows."""

from dataclasses import dataclass

from cupdask.cohort import schema
from cupdask.cohort.calls import burden, passing
from cupdask.cohort.selection import Evidence
from cupdask.features.mutations import MutationFeaturiser
from cupdask.models.linear import Classifier
from cupdask.models.scores import Scores

_NO_SPECTRUM = (
    "no trinucleotide spectrum, which this model needs: give --spectra or --reference, "
    "or train with --set spectrum=substitutions"
)


@dataclass(frozen=True)
class MutationPredictor:
    featuriser: MutationFeaturiser
    classifier: Classifier

    @property
    def needs(self) -> tuple[str, ...]:
        return self.featuriser.needs

    def score(self, evidence: Evidence) -> Scores:
        scores = Scores.of(self.classifier.logits(self.featuriser.transform(evidence)), "dna")
        n_read = burden(passing(evidence.calls, self.featuriser.call_filter), len(evidence))
        return (
            scores.refuse(n_read == 0, f"no mutation of the kind that the model reads ({self.featuriser.call_filter})")
            .withhold(~self.featuriser.measured(evidence), _NO_SPECTRUM)
            .withhold(~evidence.has(schema.MUTATIONS), "mutations were not measured")
        )
