"""The `cupdask` command."""

import gc
import json
import sys
from collections.abc import Sequence

import cupdask
from cupdask.cli.arguments import parse
from cupdask.cluster.head_start import head_start
from cupdask.errors import InputError

_ALWAYS_ON_WORKERS = ("demo", "evaluate", "run", "train")


def command() -> int:
    """`main`, for a process that does nothing else."""
    gc.set_threshold(100_000)  # the imports make many objects and no garbage
    status = main(own_process=True)
    gc.freeze()  # spares a last walk over all of them
    return status


def main(arguments: Sequence[str] | None = None, own_process: bool = False) -> int:
    """Exit status 0 on success, and 2 for a mistake that the user can put right."""
    try:
        options = parse(arguments)
        if own_process and options["command"] in _ALWAYS_ON_WORKERS and options.get("cluster", "local") == "local":
            head_start()
        _dispatch(options.pop("command"), options)
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except OSError as error:  # a full disk, a read-only folder, a store that refuses
        print(
            f"error: {error.strerror or error}{f': {error.filename}' if error.filename else ''}",
            file=sys.stderr,
        )
        return 2
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return 130
    return 0


def _dispatch(command: str, options: dict) -> None:
    from cupdask.cli import display, summaries  # rich loads only now, so that --help is quick

    as_json = options.pop("json", False)
    with display.live_progress():
        result = getattr(cupdask, command)(**options)
    if as_json:
        print(json.dumps(result, indent=1))
    else:
        summaries.show(command, result, options)
