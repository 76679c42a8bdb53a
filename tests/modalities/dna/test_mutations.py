import numpy as np
import pytest

import cupdask
from cupdask.cohort.store import open_cohort
from cupdask.evidence.columns import Column
from cupdask.modalities.dna.assay import Assay
from cupdask.modalities.dna.features.blocks import CALLS, Changes, Genes, Spectrum, Variants
from cupdask.modalities.dna.features.design import DnaFeaturiser
from cupdask.readers.vocabulary import SUBSTITUTIONS

EXOMES = Assay(True, False, (), np.empty(0), {}, min_coverage=0, panel_like=1, genomes=False, has_genes=True)
GENES = tuple(Column(CALLS, "mutated", gene=gene) for gene in ("BRAF", "TP53"))


@pytest.fixture
def evidence(tmp_path, write_maf):
    maf = write_maf(
        "a.maf",
        "s1 BRAF 7 100 A T Missense_Mutation CAC",
        "s1 BRAF 7 200 C T Nonsense_Mutation ACG",
        "s1 BRAF 7 300 G A Silent CGT",
        "s1 TP53 17 5 AC - Frame_Shift_Del .",
        "s2 TTN 2 9 C T Missense_Mutation TCA",
    )
    cupdask.ingest(tmp_path / "c", mutations=maf)
    return open_cohort(tmp_path / "c").everyone().blocks[0].read(["mutations", "sbs96"])


def nonzero(blocks, evidence):
    design = DnaFeaturiser(EXOMES, blocks).transform(EXOMES.read(evidence))
    labels = [column.label for column in design.columns.each]
    return [{name: value for name, value in zip(labels, row, strict=True) if value} for row in design.values.toarray()]


def test_variants_that_training_never_saw_count_through_their_meta_features(evidence):
    hot_spot, calls = evidence.calls["key"][evidence.calls["position"] == 100].to_numpy(), "nonsynonymous-snvs"
    blocks = (
        Variants((Column(CALLS, "variant", change="V600E"),), calls, hot_spot),
        Genes(GENES, calls, indicator=False),
        Spectrum.of("sbs96", shares=False),
        Changes.of(CALLS, SUBSTITUTIONS, calls, shares=False),
    )
    assert nonzero(blocks, evidence) == [
        {"V600E": 1, "BRAF": 2, "G[T>A]G": 1, "A[C>T]G": 2, "T>A": 1, "C>T": 1},
        {"T[C>T]A": 1, "C>T": 1},
    ]


@pytest.mark.parametrize(
    ("indicator", "calls", "per_sqrt_burden", "expected"),
    [(True, "nonsynonymous", False, [1, 1]), (False, "all", False, [3, 1]), (False, "all", True, [1.5, 0.5])],
)
def test_settings_choose_the_calls_and_the_scale(evidence, indicator, calls, per_sqrt_burden, expected):
    featuriser = DnaFeaturiser(EXOMES, (Genes(GENES, calls, indicator),), calls=calls, per_sqrt_burden=per_sqrt_burden)
    np.testing.assert_array_equal(featuriser.transform(EXOMES.read(evidence)).values.toarray(), [expected, [0, 0]])
