from dataclasses import replace

import numpy as np

from cupdask.cohort.store import open_cohort
from cupdask.modalities.dna.assay import Assay
from cupdask.modalities.dna.features.blocks import Spectrum
from cupdask.modalities.dna.features.copy_number import CopyNumber
from cupdask.modalities.dna.features.design import DnaFeaturiser


def test_every_kind_of_evidence_that_goes_unused_is_noted(cohort):
    evidence = open_cohort(cohort).everyone().blocks[0].read(["mutations", "sbs96"])
    exomes = replace(evidence, measured=evidence.measured.assign(copy_number=True))
    limits = {"min_coverage": 0.5, "panel_like": 1, "genomes": False, "has_genes": True}
    panel = Assay(exomes=False, any_panel=False, genes=("SIMG1",), weights=np.ones(1), panels={}, **limits)
    sequencing = panel.read(exomes)
    design = DnaFeaturiser(panel, (Spectrum.of("sbs96"), CopyNumber(panel.genes))).transform(sequencing)
    flags = (sequencing.flags + design.flags).by_sample[0]
    assert [flag.code for flag in flags] == ["cut_to_panel", "spectrum_unused", "copy_number_unused"]
    assert not design.known[0].any()
