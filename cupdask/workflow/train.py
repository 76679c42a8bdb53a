"""The train command: fit a recipe to a cohort, and save the model."""

import logging
from dataclasses import replace
from typing import Any

import numpy as np

from cupdask.cluster.connect import connect
from cupdask.cluster.executor import Executor
from cupdask.cluster.processes import release_free_memory
from cupdask.cohort.selection import Selection
from cupdask.cohort.store import open_cohort
from cupdask.commands import DEFAULT_MODEL, TrainOptions, command
from cupdask.errors import InputError
from cupdask.modalities.dna.gene_places import GenePlaces
from cupdask.modalities.dna.screening import variant_table
from cupdask.modalities.dna.spelling import Counterparts
from cupdask.models.catalogue import recipes
from cupdask.models.model import Model
from cupdask.models.store.folder import SavedModel, require_free, save_model
from cupdask.models.training import train_model
from cupdask.models.translating import needed_by
from cupdask.readers.genome.chain import Chain
from cupdask.sampling.labels import OTHER
from cupdask.workflow.info import describe_model
from cupdask.workflow.training_inputs import TrainingInputs, require_model_admitted

logger = logging.getLogger(__name__)


@command
def train(options: TrainOptions) -> dict[str, Any]:
    """Train a model on a cohort's labelled samples, save it in the folder `out`, and describe it.

    With `omit_chain`, it keeps its own variants' places on the other genome build, but not the chain that gave them.
    """
    name, learning = options.model, options.part(TrainingInputs)
    recipe = recipes([name], learning.set)[name]
    if not recipe.storable:
        raise InputError(
            f"{name} is a comparator for evaluate only, since it cannot be saved without pickle. "
            f"Train another model, such as {DEFAULT_MODEL}."
        )
    require_free(options.out, options.overwrite)
    opened = open_cohort(options.cohort)
    recipe = recipe.suited_to(opened)
    resources = learning.resources(opened)
    everyone = learning.training_set(name, recipe, opened, resources)
    translations = learning.translations(opened)
    require_model_admitted(options.cluster, name, recipe, everyone)
    if OTHER not in everyone.classes and name != DEFAULT_MODEL:
        logger.warning(
            f"The cohort has no tumours of further types to pool as '{OTHER}', so the model will take every tumour for "
            f"one of its {len(everyone.classes)} types, often with confidence. Use it only where no other is possible."
        )
    release_free_memory()  # of reading a large cohort's sheet
    with connect(options.cluster, options.workers) as connected:
        trained, background = train_model(recipe, everyone, resources, connected.with_progress(f"{name}: tasks"))
        counterparts = _counterparts(trained, translations.chain, opened.build, everyone.selection, connected)

    provenance = {
        "samples": len(everyone),
        "credit": options.credit,
        "settings": recipe.model_dump(mode="json"),
        **learning.provenance(opened),
    }
    kept = needed_by(trained, opened.build, replace(translations, chain=None) if options.omit_chain else translations)
    places = GenePlaces.of(trained.dna, resources.coding_regions)
    saved = SavedModel(name, opened.build, provenance, trained, background, kept, counterparts, places)
    require_free(options.out, options.overwrite)  # training takes a while, and another may have finished first
    save_model(saved, options.out)
    return describe_model(saved)


def _counterparts(
    model: Model, chain: Chain | None, build: str | None, training: Selection, executor: Executor
) -> Counterparts | None:
    """Where the model's hot spots lie on the other build of the `chain`."""
    if not (chain and build in (chain.source, chain.target) and model.dna):
        return None
    keys = [np.empty(0, np.int64), *(block.keys for block in model.dna.hot_spots)]
    variants = variant_table(training, np.concatenate(keys), executor)
    return Counterparts.of(variants, chain if chain.source == build else chain.reversed())
