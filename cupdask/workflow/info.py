"""The info command: describe a cohort or a model."""

from dataclasses import asdict
from typing import Any

from cupdask.cohort.editing import is_withdrawal_unfinished
from cupdask.cohort.log import format_version, is_cohort
from cupdask.cohort.store import Cohort, read_cohort, verify_cohort
from cupdask.commands import InfoOptions, command
from cupdask.errors import InputError
from cupdask.evidence.views import view_name
from cupdask.models.store.folder import SavedModel, is_model, load_model, model_card
from cupdask.sampling.labels import OTHER, renamed_types


@command
def info(options: InfoOptions) -> dict[str, Any]:
    """Describe a cohort or a model, in a form that JSON can hold.

    `verify` reads all of a cohort, and raises an error that names every damaged part. A model is always checked.
    """
    if is_model(options.path):
        return describe_model(load_model(options.path)) | {"card": model_card(options.path)}
    if is_cohort(options.path):
        cohort = read_cohort(options.path, with_vote=True)
        verified = {"verified": asdict(verify_cohort(cohort))} if options.verify else {}
        return _describe_cohort(cohort) | verified
    raise InputError(f"There is neither a cohort nor a model at {options.path}.")


def _describe_cohort(cohort: Cohort) -> dict[str, Any]:
    samples = cohort.samples
    normal = samples["sample_type"] == "normal"
    types = renamed_types(samples["cancer_type"], {})[~normal]
    return {
        "kind": "cohort",
        "format_version": format_version(cohort.url),
        "build": cohort.build,
        "samples": len(samples),
        "patients": samples["patient"].nunique(),
        "normals": int(normal.sum()),
        "unlabelled": int((types == "").sum()),
        "calls": sum(block.n_calls for block in cohort.blocks),
        "batches": sum(record.kind == "batch" for record in cohort.records),
        "blocks": len(cohort.blocks),
        "blocks_if_compacted": len(cohort.everyone().blocks),
        "measured": {kind: int(count) for kind, count in cohort.measured.sum().items()},
        "cancer_types": {name: int(count) for name, count in types[types != ""].value_counts().items()},
        "unfinished_withdrawal": is_withdrawal_unfinished(cohort),
        "snapshot": list(cohort.snapshot),
    }


def describe_model(saved: SavedModel) -> dict[str, Any]:
    """The facts of a model that `info` and `train` return."""
    model = saved.model
    return {
        "kind": "model",
        "model": saved.name,
        "build": saved.build,
        "other_build": saved.counterparts and saved.counterparts.build,
        "gene_names": len(saved.translations.symbols),
        "evidence": list(model.needs),
        "members": [name for modality in model.molecular.values() for name in modality.members],
        "panels": sorted(filter(None, model.dna.featuriser.assay.panels)) if model.dna else [],
        "types": [name for name in model.classes if name != OTHER],
        "classes": list(model.classes),
        "call_thresholds": {view_name(view): rule.threshold for view, rule in model.calibration.rules.items()},
        "chosen": model.chosen,
        "performance": model.performance,
        "provenance": saved.provenance,
    }
