"""What a worker's process must have in common with the driver's, and the packages that launch workers."""

import sys
from contextlib import suppress
from importlib import import_module
from importlib.metadata import PackageNotFoundError, version
from types import ModuleType

from cupdask import __version__
from cupdask.errors import InputError

# Dask's default hands every freed array back to the system, and faulting the pages in again
# takes a third of a worker's time.
WORKER_VARIABLES = {
    "MALLOC_TRIM_THRESHOLD_": str(2**27),
    "MALLOC_MMAP_THRESHOLD_": str(2**25),
    "ARROW_DEFAULT_MEMORY_POOL": "system",
}
_PACKAGES = (
    *("dask", "dask-ml", "distributed", "imbalanced-learn", "numba", "numpy", "pandas", "pyarrow"),
    *("scikit-learn", "scipy", "sparse", "xgboost", "xgboost-cpu", "zarr"),
)


def installed_versions() -> dict[str, str]:
    versions = {"Python": f"{sys.version_info.major}.{sys.version_info.minor}", "cupdask": __version__}
    for package in _PACKAGES:
        with suppress(PackageNotFoundError):
            versions[package.removesuffix("-cpu")] = version(package)
    return versions


def import_extra(module: str, extra: str) -> ModuleType:
    try:
        return import_module(module)
    except ImportError:
        raise InputError(
            f"This cluster needs {module}, which is not installed. Run pip install 'cupdask[{extra}]'."
        ) from None
