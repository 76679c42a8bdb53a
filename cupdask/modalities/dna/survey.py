"""What a training set's mutations show without their labels: how often genes are hit, and which assays it can teach."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cupdask.cluster.executor import Executor
from cupdask.cohort.mutations import TRUNCATING, has_consequence
from cupdask.cohort.selection import SampleBlock, Selection
from cupdask.evidence.kinds import PANEL
from cupdask.modalities.dna.assay import COMMONLY_SEQUENCED, NEEDS, Assay, panel_likeness
from cupdask.readers.clinical.sheet import is_panel
from cupdask.readers.text.cells import name_key

_POOLED = {
    **dict.fromkeys(("calls", "on_panel", "truncating", "in_frame"), "sum"),
    **{"chromosome": "first", "start": "min", "end": "max"},
}


_PANEL_SHARE = 0.25  # with this share of panels in training, a model of one assay reads exomes as panels too
_MIN_EXOMES = 100  # a model of any assay learns what lies off panels from this many exomes
_PANEL_LIKE = 0.4  # exomes have about 0.1 of their calls in commonly sequenced genes, and panels 0.9
_COVERAGE_SLACK = 0.03
_STAND_IN_SHARE = 0.05  # of the genes stand in for a panel's, where the cohort has none that real panels hold


@dataclass(frozen=True)
class Survey:
    """The assays and genes of a training set."""

    samples: pd.DataFrame  # each one's assay, and the likeness of its calls to a panel's
    genes: pd.DataFrame  # by mutated gene: its numbers of calls of several kinds, and the span that they lie in
    panels: dict[str, set[str]]  # the genes of each of the cohort's panels, where they are known

    @classmethod
    def of(cls, selection: Selection, known_panels: Mapping[str, Collection[str]], executor: Executor) -> "Survey":
        """`known_panels` supply the genes of any panel that the cohort names, but does not list."""
        blocks = executor.map(_survey, selection.blocks)
        genes = pd.concat(block.genes for block in blocks).groupby(level=0).agg(_POOLED).drop("", errors="ignore")
        samples = pd.concat(block.samples for block in blocks)
        by_key = {name_key(name): set(listed) for name, listed in known_panels.items()}
        panels = {assay: by_key[name_key(assay)] for assay in samples["assay"].unique() if name_key(assay) in by_key}
        panels |= {assay: listed for block in blocks for assay, listed in block.panels.items()}
        return cls(samples, genes, panels)


def _survey(block: SampleBlock) -> Survey:
    evidence = block.read(NEEDS)
    calls, assays = evidence.calls, evidence.samples["assay"]
    samples = pd.DataFrame({"assay": assays, "likeness": panel_likeness(calls, len(evidence), COMMONLY_SEQUENCED)})
    by_call = {
        "calls": 1,
        "on_panel": is_panel(assays)[calls["row"]],
        "truncating": has_consequence(calls, TRUNCATING),
        "in_frame": has_consequence(calls, ("in_frame",)),
        "chromosome": calls["chromosome"].cat.codes,
        "start": calls["position"],
        "end": calls["position"],
    }
    genes = pd.DataFrame(by_call).groupby(calls["gene"].cat.codes).agg(_POOLED)
    genes["chromosome"] = calls["chromosome"].cat.categories[genes["chromosome"]]
    names, values = evidence.matrices.get(PANEL, ((), np.empty((0, 0))))
    latest = assays[evidence.has(PANEL)].drop_duplicates(keep="last")
    panels = {assay: set(np.array(names)[values[row] == 1].tolist()) for row, assay in latest.items()}
    return Survey(samples, genes.set_axis(calls["gene"].cat.categories[genes.index].str.upper()), panels)


def one_assay(survey: Survey) -> Assay:
    """For a model that reads only what it was trained on: exomes, or panels as broad as those."""
    assays = survey.samples["assay"]
    if is_panel(assays).mean() < _PANEL_SHARE and not _is_unstated_panel(survey):
        return _assay(survey, pd.Index([], dtype=str), {}, exomes=True, any_panel=False)
    return _assay(survey, pd.Index(sorted(_panel_genes(survey))), {"": None}, exomes=False, any_panel=False)


def any_assay(survey: Survey, known_panels: Mapping[str, Collection[str]]) -> Assay:
    """For a model that also learns from its tumours cut down to panels. It will know `known_panels` by name."""
    is_wide = ~is_panel(survey.samples["assay"]) & (not _is_unstated_panel(survey))
    exomes = bool(is_wide.sum() >= _MIN_EXOMES or is_wide.mean() > 1 - _PANEL_SHARE)
    genes = set() if is_wide.all() else _panel_genes(survey)
    if exomes:
        genes.update(survey.genes.index.intersection(COMMONLY_SEQUENCED))
        if len(genes) < len(COMMONLY_SEQUENCED) / 10:
            genes.update(survey.genes["calls"].nlargest(int(_STAND_IN_SHARE * len(survey.genes))).index)
    unstated = {"": None} if _is_unstated_panel(survey) else {}
    return _assay(survey, pd.Index(sorted(genes), dtype=str), {**known_panels, **unstated}, exomes, any_panel=True)


def _is_unstated_panel(survey: Survey) -> bool:
    samples = survey.samples
    return (
        (samples["assay"] == "").all() and samples["likeness"].median() > _PANEL_LIKE / 2 and len(survey.genes) < 3000
    )


def _panel_genes(survey: Survey) -> set[str]:
    """The genes of the cohort's panels. Where a panel is not listed, those in which calls were made."""
    assays = survey.samples["assay"].drop_duplicates()
    stated = set(assays[is_panel(assays)])
    genes = set[str]().union(*survey.panels.values())
    if stated - survey.panels.keys() or not survey.panels:
        genes.update(survey.genes.index[survey.genes["on_panel" if stated else "calls"] > 0])
    return genes


def _assay(
    survey: Survey, genes: pd.Index, others: Mapping[str, Collection[str] | None], exomes: bool, any_panel: bool
) -> Assay:
    """`others` are panels beside the cohort's own. One that is None, or is not listed, has all the `genes`."""
    assays = survey.samples["assay"]
    sizes, wide = assays.value_counts(), ~is_panel(assays)
    cohort_panels = {assay: survey.panels.get(assay) for assay in sorted(sizes.index[is_panel(sizes.index)])}
    masks = {name: genes.isin(listed or genes) for name, listed in {**others, **cohort_panels}.items()}
    n_covering = wide.sum() + sum(sizes[assay] * masks[assay] for assay in cohort_panels)
    rates = (survey.genes["calls"].reindex(genes, fill_value=0).to_numpy() + 1.0) / n_covering
    weights = rates / rates.sum()
    coverage = np.repeat([weights @ masks[one] if one in cohort_panels else 1 for one in sizes.index], sizes)
    exome_likeness = survey.samples["likeness"][wide].quantile(0.99) if exomes else 0
    return Assay(
        exomes=exomes,
        any_panel=any_panel,
        genes=tuple(genes),
        weights=weights,
        panels={name_key(name): mask for name, mask in masks.items()} if len(genes) else {},
        min_coverage=0.0 if any_panel or exomes else float(np.quantile(coverage, 0.05)) - _COVERAGE_SLACK,
        panel_like=float(np.fmax(_PANEL_LIKE, exome_likeness)),
        genomes=bool((assays == "genome").mean() > 0.5),
        has_genes=not survey.genes.empty,
    )
