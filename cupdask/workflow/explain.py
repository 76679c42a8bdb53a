"""The explain command: show what a model has learnt."""

from collections.abc import Iterator, Sequence

import pandas as pd

from cupdask.cluster.executor import Executor, executor_for
from cupdask.cohort import schema
from cupdask.cohort.mutations import CallFilter
from cupdask.cohort.store import Cohort, open_cohort
from cupdask.commands import ExplainOptions, command
from cupdask.errors import InputError, some_of
from cupdask.explanation.atlas import Atlas
from cupdask.explanation.genes import Enrichment, selected_genes
from cupdask.explanation.mutations import OddsRatios, recurrence
from cupdask.models.store.folder import SavedModel, load_model
from cupdask.readers.gene_lists import read_edges, read_gene_list, read_gene_sets
from cupdask.readers.matrices.spectra import read_signatures
from cupdask.readers.text.cells import label_key
from cupdask.readers.text.files import expand_paths
from cupdask.report.explanation import (
    atlas_section,
    enrichment_sections,
    heat_map_section,
    network_sections,
    odds_sections,
    overlap_section,
    purity_section,
    recurrence_sections,
    samples_section,
)
from cupdask.report.pages import Section
from cupdask.sampling.labels import renamed_types
from cupdask.workflow.predictor import evidence_edit, is_small
from cupdask.workflow.result_files import describe, write_report
from cupdask.workflow.result_folder import Subject, results_folder

_CALLS = {"all": "all mutations", "nonsynonymous": "non-synonymous", "nonsynonymous-snvs": "non-synonymous SNVs"}


@command
def explain(options: ExplainOptions) -> dict[str, pd.DataFrame | str]:
    """Show what a model has learnt, in `out`/report.html. Return each analysis' table, or why it was skipped.

    The selected genes are compared with `gene_list`, tested in the GMT files `gene_sets`, and placed in the edge
    list `network`. No `seed` changes the result.
    """
    saved, opened = load_model(options.model), open_cohort(options.cohort) if options.cohort else None
    with results_folder(options.out, "explain", ["report.html"], options.overwrite) as results:
        results.claim(Subject.of_cohort(opened, [options.model]))
        reference = _class_named(options.reference_type, saved)
        weights = read_signatures(options.signatures) if options.signatures else None
        about_genes = list(_gene_sections(saved, options.gene_list, options.gene_sets, options.network))
        sections = [samples_section(saved)]
        if odds := OddsRatios.of(saved, reference):
            sections += odds_sections(odds, reference, weights)
        else:
            sections.append(Section("odds_ratios", "Odds ratios", "Skipped: the model reads no mutations."))
        with executor_for(opened is None or is_small(opened.everyone()), options.cluster, options.workers) as executor:
            sections += [*_recurrence(saved, opened, executor), purity_section(saved), _atlas(saved, opened, executor)]
        sections += about_genes
        name, summary = options.model.rpartition("/")[2], describe(saved, "The model")
        write_report(results.draft, "What the model has learnt", name, summary, sections)
    return {section.name: section.text if section.table is None else section.table for section in sections}


def _class_named(name: str | None, saved: SavedModel) -> str | None:
    classes = {label_key(kind): kind for kind in saved.model.classes}
    if name is not None and label_key(name) not in classes:
        raise InputError(
            f"The model has no type {name!r} for --reference-type. It has {some_of(classes.values(), 40)}."
        )
    return None if name is None else classes[label_key(name)]


def _gene_sections(
    saved: SavedModel, gene_list: str | None, gene_sets: Sequence[str], network: str | None
) -> Iterator[Section]:
    genes = selected_genes(saved)
    if genes is None:
        yield Section("selected_genes", "The selected genes", "Skipped: the model selects no genes.")
        return
    paths = expand_paths(gene_sets)
    names = [path.rpartition("/")[2] for path in paths]
    libraries = {
        name if names.count(name) == 1 else f"{name} ({number})": Enrichment(read_gene_sets(path), genes.measured)
        for number, (name, path) in enumerate(zip(names, paths, strict=True), 1)
    }
    yield heat_map_section(genes)
    yield overlap_section(genes, read_gene_list(gene_list) if gene_list else None)
    yield from enrichment_sections(genes, libraries)
    yield from network_sections(read_edges(network, genes.names) if network else None, libraries)


def _recurrence(saved: SavedModel, cohort: Cohort | None, executor: Executor) -> Iterator[Section]:
    calls: CallFilter = saved.model.dna.featuriser.calls if saved.model.dna else "all"
    if (
        cohort
        and (rows := (cohort.measured[schema.MUTATIONS] & (cohort.samples["sample_type"] != "normal")).to_numpy()).any()
    ):
        samples = cohort.samples[rows]
        counts = recurrence(cohort.everyone().where(rows), pd.factorize(samples["patient"])[0], calls, executor)
        if counts.variants:
            yield from recurrence_sections(counts, _types(saved, samples), _CALLS[calls])
            return
    yield Section("recurrence", "Variant recurrence", "Skipped: give a cohort with mutations.")


def _atlas(saved: SavedModel, cohort: Cohort | None, executor: Executor) -> Section:
    atlas = Atlas.of(saved)
    if atlas is None:
        return Section("atlas", "Tumours, normals and centroids", "Skipped: the model has no map of expression.")
    if cohort is None or not (rows := cohort.measured[schema.EXPRESSION].to_numpy()).any():
        return atlas_section(atlas.centroids, None)
    samples = cohort.samples[rows]
    x, y = atlas.place(cohort.everyone().where(rows), evidence_edit(saved, cohort), executor).T
    kind = (samples["sample_type"] == "normal").map({True: "normal", False: "tumour"})
    return atlas_section(
        atlas.centroids,
        pd.DataFrame({"name": _types(saved, samples), "kind": kind, "x": x, "y": y, "sample": samples["sample"]}),
    )


def _types(saved: SavedModel, samples: pd.DataFrame) -> pd.Series:
    return renamed_types(samples["cancer_type"], saved.provenance["label_map"])
