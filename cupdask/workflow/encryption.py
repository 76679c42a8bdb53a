"""Refusing, before it begins, work that would send data outside a cluster's TLS."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

from cupdask.cluster.network import Network
from cupdask.cohort.log import is_cohort
from cupdask.cohort.store import open_cohort
from cupdask.errors import InputError
from cupdask.evaluation.cross_validation import DEFAULT_FOLDS, least_share_trained_on
from cupdask.models.catalogue import DEFAULT_MODEL, RECIPES, recipes
from cupdask.models.recipe import Recipe
from cupdask.sampling.training_set import TrainingSet
from cupdask.workflow.jobs.job import Step
from cupdask.workflow.learning import Learning


def require_model_admitted(
    cluster: object, name: str, recipe: Recipe, everyone: TrainingSet | None, least_share: float = 1
) -> None:
    """Refuse a model that would boost across the workers of a cluster that does not admit that.

    `least_share` is the share of `everyone` that is in the smallest training set.
    """
    network = Network.of(cluster)
    if not network.admits_xgboost and recipe.boosts_across_workers(everyone, least_share):
        network.require_xgboost(f"The model {name}")


def require_job_admitted(cluster: object, steps: Iterable[Step]) -> None:
    """Refuse a job if that is so of any model that it trains, as far as its cohorts yet show."""
    if Network.of(cluster).admits_xgboost:
        return
    for step in (step for step in steps if step.name in ("train", "evaluate")):
        learning = Learning(**{key: step.options[key] for key in step.options.keys() & Learning.model_fields.keys()})
        models = step.options.get("model", DEFAULT_MODEL)
        names = [name for name in ([models] if isinstance(models, str) else models) if name in RECIPES]
        share = least_share_trained_on(step.options.get("folds", DEFAULT_FOLDS), step.options.get("hold_out", False))
        for name, recipe in recipes(names, learning.set).items():
            everyone = _training_set(step.options["cohort"], learning, name, recipe)
            require_model_admitted(cluster, name, recipe, everyone, share if step.name == "evaluate" else 1)


def _training_set(url: str, learning: Learning, name: str, recipe: Recipe) -> TrainingSet | None:
    """None if there is as yet nothing to train on. The step itself gives the notes and errors, in its turn."""
    if is_cohort(url):
        with _without_notes(), suppress(InputError):
            cohort = open_cohort(url)
            return learning.training_set(name, recipe.suited_to(cohort), cohort, learning.resources(cohort))
    return None


@contextmanager
def _without_notes() -> Iterator[None]:
    logger = logging.getLogger("cupdask")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)
