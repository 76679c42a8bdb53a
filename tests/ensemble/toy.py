"""A kind of evidence, its block of features and a learner, as another package would write them."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd

from cupdask.evidence.columns import Column
from cupdask.evidence.kinds import Kind
from cupdask.learners.member import Contributions, Folded
from cupdask.modalities.dna.examples import ORIGINAL, Tumours
from cupdask.modalities.dna.features.blocks import Features
from cupdask.readers.records import Records

VIRUSES = Kind("viruses", "viral reads", "viruses", f"{__name__}:read_viruses", "records", (("virus", "str"),))
STORED = {"toy-viruses": (f"{__name__}:Viruses", "names"), "toy-centroids": (f"{__name__}:Centroids", "means")}


def read_viruses(path, hints):
    rows = pd.read_csv(path, sep="\t", dtype=str)
    return Records(rows, tuple(rows["sample"].unique()))


@dataclass(frozen=True)
class Viruses:
    """Whether each of some viruses was found."""

    names: tuple[str, ...]
    needs: ClassVar[str] = VIRUSES.name

    @property
    def columns(self):
        return tuple(Column(VIRUSES.name, "virus", name) for name in self.names)

    def transform(self, sequencing):
        found = sequencing.evidence.records_of(VIRUSES)
        rows = np.arange(len(sequencing))
        return Features(np.column_stack([np.isin(rows, found["row"][found["virus"] == name]) for name in self.names]))


@dataclass(frozen=True)
class Centroids:
    """A member that goes by the distance to each class's mean, in the columns that were measured."""

    means: np.ndarray  # (n_columns, n_classes)

    def logits(self, design):
        return design.values @ self.means - design.known @ self.means**2 / 2

    def contributions(self, design, usual):
        effects = (design.values.toarray()[0] - usual * design.known[0])[:, None] * self.means
        return Contributions(effects, self.logits(design)[0] - effects.sum(axis=0))


class CentroidLearner:
    def fit(self, rows, workers):
        *inner, final = (workers.submit(fit_centroids, list(rows.pieces), fold) for fold in range(len(rows.kept)))
        return Folded(inner, final)


def fit_centroids(pieces, held_out):
    tumours = Tumours.concatenate(pieces)
    tumours = tumours.take(tumours.folds != held_out)
    design, targets = tumours.versions[ORIGINAL], tumours.targets.astype(float)
    return Centroids(design.values.T @ targets / (design.known.T @ targets).clip(1))
