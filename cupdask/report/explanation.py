"""The sections of the report of `explain`: on the samples, the mutations and the selected genes."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations

import networkx as nx
import numpy as np
import pandas as pd
from scipy.stats import beta

from cupdask.explanation.genes import FDR, MIN_SET, Enrichment, Module, SelectedGenes, mcode
from cupdask.explanation.mutations import OddsRatios, Recurrence
from cupdask.models.background import PURITY_BINS
from cupdask.models.store.folder import SavedModel
from cupdask.numerics.arrays import FloatArray
from cupdask.report import plots
from cupdask.report.pages import Section, flat
from cupdask.report.patient.verdict import full_names

_MOST_POINTS = 3000

_ODDS_SHOWN = 30

_HEAT_MAP_ROWS = 70
_SETS_SHOWN = 15
_SETS_FOR_A_MODULE = 3


def samples_section(saved: SavedModel) -> Section:
    """The section on how many samples of each type a model learnt from."""
    classes, background = saved.model.classes, saved.background
    table = pd.DataFrame({"name": full_names(classes), "samples": background.tumours}, classes)
    table = table.sort_values("samples", ascending=False, kind="stable")
    normals = pd.DataFrame(
        [("Normal tissue", count) for count in background.normals.values()],
        [f"normal {tissue.removeprefix('normal').replace('_', ' ').strip()}" for tissue in background.normals],
        table.columns,
    )
    table = (pd.concat([table, normals]) if len(normals) else table).rename_axis("type")
    return Section(
        "samples",
        "Samples by type",
        "What the model learnt from.",
        flat(table),
        plots.bars(table[["samples"]], "Samples"),
    )


def purity_section(saved: SavedModel) -> Section:
    """The section on each type's purities, with the prior that was fitted to them."""
    name, title, background = "purity_priors", "Purity priors", saved.background
    if not background.purities.any():
        return Section(name, title, "Skipped: the training samples had no purities.")
    grid, curves, histograms = np.linspace(0.005, 0.995, 100), {}, {}
    for kind, shapes, counts in zip(saved.model.classes, background.purity_priors, background.purities, strict=True):
        density, heights = beta.pdf(grid, *shapes), counts * PURITY_BINS / max(counts.sum(), 1)
        top = 1.05 * max(density.max(), heights.max())
        curves[kind], histograms[kind] = {"prior": np.column_stack([grid, density / top])}, heights / top
    alpha, other = background.purity_priors.T
    on_page = pd.DataFrame(
        {
            "type": saved.model.classes,
            "tumours": background.purities.sum(axis=1),
            "mean": alpha / (alpha + other),
            "alpha": alpha,
            "beta": other,
        }
    )
    bins = [f"from_{place / PURITY_BINS:.2f}" for place in range(PURITY_BINS)]
    table = on_page.join(pd.DataFrame(background.purities, columns=bins))
    text = "The fitted beta distributions over the sheet's purities. A type with too few has the prior of all types."
    return Section(name, title, text, table, plots.panels(curves, "Across: purity. Up: density.", histograms), on_page)


def atlas_section(centroids: pd.DataFrame, samples: pd.DataFrame | None) -> Section:
    """`samples` have the columns of `centroids`, and `sample`."""
    text = "The plane in which the centroids spread most. Circles are tumours, and triangles normal tissue."
    table, drawn = centroids.assign(sample=""), None
    if samples is None:
        text += " Give a cohort with expression to see its samples too."
    else:
        table, drawn = pd.concat([table, samples]), samples.iloc[:: math.ceil(len(samples) / _MOST_POINTS)]
        text += f" Small marks are {len(drawn):,} of the cohort's samples."
    return Section("atlas", "Tumours, normals and centroids", text, table, plots.atlas(centroids, drawn), centroids)


def odds_sections(
    odds: OddsRatios, reference: str | None, signatures: Mapping[str, FloatArray] | None
) -> Iterator[Section]:
    """The sections on the odds ratios of variants, genes, chromosomes' regions and signatures."""
    against = reference or "the mean of all types"
    yield _odds("variants", odds.variants(), against, "the model gives no variant a weight")
    yield _odds("genes", odds.genes(), against, "the model gives no gene a weight")
    if "region" in odds.columns.kinds:
        yield _odds("regions", odds.regions(), against, "the model gives no region's copy number a weight")
    if "channel" not in odds.columns.kinds:
        yield _odds("signatures", pd.DataFrame(), against, "the model reads no SBS-96 spectrum")
    elif signatures is None:
        yield _odds("signatures", pd.DataFrame(), against, "give COSMIC's table with --signatures")
    else:
        yield _odds(
            "signatures", odds.signature_groups(signatures), against, "the table has none of the groups' signatures"
        )


def _odds(what: str, table: pd.DataFrame, against: str, if_empty: str) -> Section:
    name, title = f"odds_ratios_{what}", f"Odds ratios of {what}"
    if table.empty:
        return Section(name, title, f"Skipped: {if_empty}.")
    top = table.head(_ODDS_SHOWN)
    svg = plots.heat_map(
        np.log2(top),
        "Colour: log2 of the odds ratio",
        top.map(lambda ratio: f"{ratio:.2f}" if ratio < 100 else f"{ratio:.3g}").to_numpy(),
        signed=True,
    )
    on_page = pd.DataFrame(
        {
            "most favours": top.idxmax(axis=1),
            "highest": top.max(axis=1),
            "least favours": top.idxmin(axis=1),
            "lowest": top.min(axis=1),
        }
    )
    text = (
        f"How one SD more multiplies the odds of each type against {against}, with all else the same. "
        "They are the lasso's: in an ensemble, the other members may weigh these features differently."
    )
    if len(table) > _ODDS_SHOWN:
        text += f" These are the {_ODDS_SHOWN} highest of {len(table):,}."
    return Section(name, title, text, flat(table), svg, flat(on_page))


def recurrence_sections(counts: Recurrence, types: pd.Series, calls: str) -> Iterator[Section]:
    """`types` are those of the counted tumours, and `calls` says which calls counted."""
    table = pd.DataFrame({"tumours": counts.variants.keys(), "variants": counts.variants.values()})
    total = table["variants"].sum()
    text = (
        f"How many variants are seen in exactly so many tumours. Of {total:,} distinct variants ({calls}) "
        f"in {len(types):,} tumours, {counts.variants.get(1, 0) / total:.1%} are seen once."
    )
    yield Section(
        "recurrence",
        "Variant recurrence",
        text,
        table,
        plots.lines(table, None, "tumours", "variants", log="xy"),
        table.head(14),
    )

    tumours = pd.DataFrame(
        {"type": types.replace("", "(unknown)").to_numpy(), "variants": counts.calls, "never_seen": counts.unseen}
    )
    table = tumours.groupby("type").agg(
        tumours=("type", "size"), variants=("variants", "sum"), never_seen=("never_seen", "sum")
    )
    table["share"] = table["never_seen"] / table["variants"]
    typical = (tumours["never_seen"] / tumours["variants"]).median()
    text = (
        "Taking each tumour in turn as new, the share of its variants that no other patient has: "
        f"{counts.unseen.sum() / counts.calls.sum():.1%} over all, and {typical:.1%} for the median tumour."
    )
    yield Section(
        "never_seen", "Variants never seen before", text, flat(table), plots.bars(table[["share"]], "Share never seen")
    )


def heat_map_section(genes: SelectedGenes) -> Section:
    """The section on the selected genes' expression in each type."""
    table = genes.by_type
    peaks = pd.DataFrame(
        {
            "highest in": table.fillna(-np.inf).idxmax(axis=1),
            "in that type": table.max(axis=1),
            "median of all types": table.median(axis=1),
        }
    )
    turn = peaks.groupby("highest in").cumcount().to_numpy()
    drawn, listed = (np.sort(np.argsort(turn, kind="stable")[:most]) for most in (_HEAT_MAP_ROWS, 40))
    text = f"The {len(table):,} genes {genes.how}, of {len(genes.measured):,}."
    if len(table) > len(listed):
        text += " Each type's highest are shown, and all are in the TSV file."
    return Section(
        "selected_genes",
        "The selected genes by type",
        text,
        flat(table),
        plots.heat_map(table.iloc[drawn], genes.measure, signed=bool((table < 0).any(axis=None))),
        flat(peaks.iloc[listed]),
    )


def overlap_section(genes: SelectedGenes, listed: Sequence[str] | None) -> Section:
    """The section on how many of the selected genes are in a given list."""
    name, title = "overlap", "Overlap with a gene list"
    if listed is None:
        return Section(name, title, "Skipped: give a list with --gene-list.")
    shared, n_measured, p = genes.overlap(listed)
    text = (
        f"Of the list's {len(listed):,} genes, {n_measured:,} could have been selected and {len(shared):,} were, where "
        f"chance would give {n_measured * len(genes.names) / len(genes.measured):.1f} (hypergeometric p = {p:.2g})."
    )
    counts = pd.Series(
        {
            "selected only": len(genes.names) - len(shared),
            "both": len(shared),
            "listed and measured only": n_measured - len(shared),
        }
    )
    on_page = pd.DataFrame({"in both": [", ".join(shared[start : start + 10]) for start in range(0, len(shared), 10)]})
    return Section(
        name, title, text, pd.DataFrame({"gene": shared}, dtype=object), plots.bars(counts.to_frame(), "Genes"), on_page
    )


def enrichment_sections(genes: SelectedGenes, libraries: Mapping[str, Enrichment]) -> Iterator[Section]:
    """A section for each library of gene sets, on those that the selected genes favour."""
    if not libraries:
        yield Section("enrichment", "Enrichment", "Skipped: give GMT files with --gene-sets.")
    for number, (library, enrichment) in enumerate(libraries.items(), 1):
        name, title = f"enrichment_{number}", f"Enrichment in {library}"
        if not len(enrichment):
            yield Section(name, title, f"Skipped: no set has {MIN_SET} measured genes. Check how it names genes.")
            continue
        table = enrichment.of(genes.names)
        top = table.head(_SETS_SHOWN)
        text = (
            f"{(table['fdr'] <= FDR).sum():,} of {len(enrichment):,} sets are enriched at an FDR of {FDR:.0%}, "
            f"with the {len(genes.measured):,} measured genes as background. These have the lowest p-values."
        )
        enriched = top[top["fdr"] <= FDR]
        strength = pd.DataFrame(-np.log10(enriched["fdr"].to_numpy().clip(1e-300)), _set_names(enriched))
        svg = plots.bars(strength, "\N{MINUS SIGN}log10 FDR") if len(enriched) else None
        yield Section(name, title, text, table, svg, _for_the_page(top))


def network_sections(edges: Sequence[tuple[str, str]] | None, libraries: Mapping[str, Enrichment]) -> Iterator[Section]:
    """The sections on the interactions among the selected genes, and on their modules."""
    name, title = "interactions", "Interaction network"
    if edges is None:
        yield Section(name, title, "Skipped: give an edge list with --network.")
        return
    if not edges:
        yield Section(name, title, "Skipped: no edge joins two selected genes. Check its names.")
        return
    graph = nx.Graph(edges)
    modules = mcode(graph)
    hubs = pd.DataFrame(sorted(graph.degree, key=lambda pair: -pair[1])[:_SETS_SHOWN], columns=["gene", "partners"])
    text = f"{len(edges):,} interactions join {len(graph):,} of the selected genes. The best connected are listed."
    yield Section(
        name, title, text, pd.DataFrame(edges, columns=["gene_a", "gene_b"]), plots.network(graph, modules), hubs
    )

    rows = [
        (number, len(module.genes), module.score, ";".join(module.genes)) for number, module in enumerate(modules, 1)
    ]
    table = pd.DataFrame(rows, columns=["module", "size", "score", "genes"])
    apart = nx.Graph([edge for module in modules for edge in combinations(module.genes, 2) if graph.has_edge(*edge)])
    text = f"Densely connected groups that MCODE finds: {len(modules)}. A score is density times size."
    on_page = table.assign(genes=[", ".join(module.genes) for module in modules])
    yield Section("modules", "Modules", text, table, plots.network(apart, modules) if modules else None, on_page)
    if modules and libraries:
        yield _module_enrichment(modules, libraries)


def _module_enrichment(modules: Sequence[Module], libraries: Mapping[str, Enrichment]) -> Section:
    tables = {
        (number, library): enrichment.of(module.genes)
        for number, module in enumerate(modules, 1)
        for library, enrichment in libraries.items()
    }
    table = pd.concat(tables, names=["module", "library"]).reset_index([0, 1])
    table = table[table["fdr"] <= FDR].sort_values(["module", "p"], kind="stable")
    top = table.groupby("module").head(_SETS_FOR_A_MODULE)
    text = f"Each module's best sets at an FDR of {FDR:.0%}, which is controlled within each module and file."
    return Section("module_enrichment", "Enrichment of the modules", text, table, on_page=_for_the_page(top))


def _for_the_page(enriched: pd.DataFrame) -> pd.DataFrame:
    return enriched.drop(columns=["genes", "description"]).assign(set=_set_names(enriched))


def _set_names(table: pd.DataFrame) -> list[str]:
    """Some files describe a set by a link, or not at all."""
    pairs = zip(table["set"], table["description"], strict=True)
    return [name if "://" in words or words.lower() in ("", "na") else words for name, words in pairs]
