"""The `cupdask` command."""

import json
import sys
from collections.abc import Sequence

import cupdask
from cupdask.cli.arguments import parse
from cupdask.errors import InputError


def main(arguments: Sequence[str] | None = None) -> int:
    """Exit status 0 on success, and 2 for a mistake that the user can put right."""
    try:
        options = parse(arguments)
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
