"""Simulated metastases: a tumour's expression mixed with that of a normal from any tissue."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from cupdask.cohort import schema
from cupdask.cohort.selection import Evidence, Selection
from cupdask.numerics.arrays import FloatArray, IntArray
from cupdask.numerics.expression_scale import on_log_scale

Scale = Literal["log", "linear"]


@dataclass(frozen=True)
class NormalPool:
    """Normals to mix with: log2 `values`, (n_normals, n_genes), and the tissue of each."""

    genes: tuple[str, ...]
    values: FloatArray
    sites: np.ndarray

    @classmethod
    def read(cls, normals: Selection, sites: np.ndarray) -> "NormalPool":
        pieces = (block.read([schema.EXPRESSION]).matrices[schema.EXPRESSION] for block in normals.blocks)
        table = pd.concat(pd.DataFrame(values, columns=genes) for genes, values in pieces)
        return cls(tuple(table), on_log_scale(table.to_numpy(np.float32)), sites)


@dataclass(frozen=True)
class Metastases:
    """Turns sample i of a block into `purity[i]` of itself and the rest of normal `partner[i]`.

    Cells mix on the linear scale. The LoCUP paper mixes its input values, which are logarithms.
    """

    pool: NormalPool
    purity: FloatArray
    partner: IntArray
    scale: Scale

    def __call__(self, evidence: Evidence) -> Evidence:
        if schema.EXPRESSION not in evidence.matrices:
            return evidence
        tumour = on_log_scale(evidence.matrix(schema.EXPRESSION, self.pool.genes))
        normal, purity = self.pool.values[self.partner], self.purity[:, None].astype(np.float32)
        if self.scale == "log":
            mixed = purity * tumour + (1 - purity) * normal
        else:
            # A difference in depth of sequencing must not pass for one in purity.
            shared = ~np.isnan(tumour + normal)
            depth = (np.where(shared, tumour - normal, 0).sum(axis=1) / shared.sum(axis=1).clip(1))[:, None]
            mixed = np.log2(purity * np.exp2(tumour) + (1 - purity) * np.exp2(normal + depth.astype(np.float32)))
        return replace(
            evidence,
            samples=evidence.samples.assign(sample_type="metastasis", biopsy_site=self.pool.sites[self.partner]),
            matrices={**evidence.matrices, schema.EXPRESSION: (self.pool.genes, mixed)},
        )
