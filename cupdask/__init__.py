"""Name a tumour's tissue of origin from its somatic mutations or gene expression. For research use."""

from importlib import import_module
from typing import Any

__version__ = "0.2.0"

# Names load on first use, so that `cupdask --help` imports none of the numerical stack.
_PUBLIC = {
    "GroupLassoClassifier": "numerics.group_lasso.estimator",
    "InputError": "errors",
    "group_lasso_path": "numerics.group_lasso.path",
    "compact": "workflow.compact",
    "adapt": "workflow.adapt",
    "compare": "workflow.compare",
    "relabel": "workflow.amend",
    "submit": "workflow.submit",
    "withdraw": "workflow.amend",
    "demo": "workflow.run",
    "evaluate": "workflow.evaluate",
    "explain": "workflow.explain",
    "info": "workflow.info",
    "ingest": "workflow.ingest",
    "lab_report_format": "readers.laboratories.formats",
    "load_model": "workflow.load_model",
    "open_cohort": "workflow.open_cohort",
    "predict": "workflow.predict",
    "predictions_schema": "workflow.json_lines",
    "run": "workflow.run",
    "serve": "web.serve",
    "simulate": "workflow.simulate",
    "train": "workflow.train",
}
__all__ = list(_PUBLIC)


def __getattr__(name: str) -> Any:
    if name not in _PUBLIC:
        raise AttributeError(f"module 'cupdask' has no attribute {name!r}")
    return getattr(import_module(f"cupdask.{_PUBLIC[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
