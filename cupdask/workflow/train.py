"""The train step."""

from typing import Any

from cupdask.cluster.connect import connect
from cupdask.cohort.store import open_cohort
from cupdask.errors import InputError
from cupdask.models.background import fit_background
from cupdask.models.catalogue import DEFAULT_MODEL, recipes
from cupdask.models.folder import SavedModel, require_free, save_model
from cupdask.models.planner import train_model
from cupdask.models.translating import needed_by
from cupdask.workflow.info import describe_model
from cupdask.workflow.learning import Learning
from cupdask.workflow.options import Cluster, Location, WorkerCount, checked


@checked
def train(
    cohort: Location,
    *,
    out: Location,
    model: str = DEFAULT_MODEL,
    overwrite: bool = False,
    cluster: Cluster = "local",
    workers: WorkerCount = None,
    **options: Any,
) -> dict[str, Any]:
    """Train a model on a cohort's labelled samples, save it in the folder `out`, and describe it.

    `options` are the fields of `Learning`: `gene_list`, `label_map`, `min_class_size`, `seed`, `set`.
    """
    learning = Learning(**options)
    recipe = recipes([model], learning.set)[model]
    if not recipe.storable:
        raise InputError(
            f"{model} is a comparator for evaluate only, since it cannot be saved without pickle. "
            f"Train another model, such as {DEFAULT_MODEL}."
        )
    require_free(out, overwrite)
    opened = open_cohort(cohort)
    recipe = recipe.suited_to(opened)
    everyone, resources = learning.training_set(model, recipe, opened), learning.resources(opened)
    translations = learning.translations(opened)
    with connect(cluster, workers) as connected:
        trained = train_model(recipe, everyone, resources, connected.with_progress(f"{model}: tasks"))
        background = fit_background(trained, everyone, connected)

    provenance = {
        "samples": len(everyone),
        "settings": recipe.model_dump(mode="json"),
        **learning.provenance(opened),
    }
    saved = SavedModel(
        model, opened.build, provenance, trained, background, needed_by(trained, opened.build, translations)
    )
    require_free(out, overwrite)  # training takes a while, and another may have finished first
    save_model(saved, out)
    return describe_model(saved)
