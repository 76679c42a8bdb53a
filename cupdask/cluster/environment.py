"""What a worker's process must have in common with the driver's, and the packages that launch workers."""

import sys
from importlib import import_module
from types import ModuleType

from cupdask.errors import InputError
from cupdask.versions import package_versions

# Dask's default hands every freed array back to the system, and faulting the pages in again
# takes a third of a worker's time. What is kept is kept in one arena, where any thread can use it again
# for an array of any size. With an arena for each thread, a worker kept hundreds of megabytes that it could not use.
WORKER_VARIABLES = {
    "MALLOC_TRIM_THRESHOLD_": str(2**27),
    "MALLOC_MMAP_THRESHOLD_": str(2**25),
    "MALLOC_ARENA_MAX": "1",
    "ARROW_DEFAULT_MEMORY_POOL": "system",
}


def installed_versions() -> dict[str, str]:
    """The versions of Python and of packages in which a worker must match the driver."""
    return {"Python": f"{sys.version_info.major}.{sys.version_info.minor}"} | package_versions()


def import_extra(module: str, extra: str) -> ModuleType:
    """Import a module of an optional package, or say which of cupdask's extras installs it."""
    try:
        return import_module(module)
    except ImportError:
        raise InputError(
            f"This cluster needs {module}, which is not installed. Run pip install 'cupdask[{extra}]'."
        ) from None
