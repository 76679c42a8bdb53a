"""The `cupdask` command. It imports almost nothing until it is ready to answer Ctrl-C."""

import gc
import io
import os
import sys
from collections.abc import Sequence
from contextlib import suppress

import cupdask
from cupdask.cli.signals import StopOnSignals

_ALWAYS_ON_WORKERS = ("demo", "evaluate", "run", "train")


def command() -> int:
    """The program's entry point: `main`, for a process that does nothing else."""
    if sys.getfilesystemencoding() == "ascii":
        # The C locale has no spelling for other letters, in paths or on the screen. Only a new Python can change that.
        os.execve(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]], os.environ | {"PYTHONUTF8": "1"})
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors == "strict":
        sys.stdout.reconfigure(errors="backslashreplace")  # a letter that the screen lacks is no reason to fail
    gc.set_threshold(100_000)  # the imports make many objects and no garbage
    status = main(own_process=True)
    gc.freeze()  # spares a last walk over all of them
    return status


def main(arguments: Sequence[str] | None = None, own_process: bool = False) -> int:
    """Run one command, and return its exit status.

    That is 0 on success, 2 for a mistake that the user can put right, and 128 plus the signal's number if one
    stopped it. `own_process` says that the process will exit next, and that its children are all cupdask's.
    """
    with StopOnSignals(then_ignore=own_process) as stop:
        mistake = _attempt(arguments, own_process)
    if own_process:
        from cupdask.cluster.head_start import end_head_start

        end_head_start()
    if stop.received:
        with suppress(OSError):  # the terminal may be gone
            print("Interrupted.", file=sys.stderr)
        return 128 + stop.received
    if mistake:
        print(f"error: {mistake}", file=sys.stderr)
        return 2
    return 0


def _attempt(arguments: Sequence[str] | None, own_process: bool) -> str | None:
    """Run the command. Returns the message for a mistake that the user can put right, if there was one."""
    from cupdask.cli.arguments import parse
    from cupdask.cluster.head_start import head_start, is_local
    from cupdask.errors import InputError

    try:
        options = parse(arguments)
        if own_process and options["command"] in _ALWAYS_ON_WORKERS and is_local(options.get("cluster", "local")):
            head_start()
        _dispatch(options.pop("command"), options)
    except InputError as error:
        return str(error)
    except OSError as error:  # a full disk, a read-only folder, a store that refuses
        return f"{error.strerror or error}{f': {error.filename}' if error.filename else ''}"
    return None


def _dispatch(command: str, options: dict) -> None:
    import json

    from cupdask.cli import display, summaries  # rich loads only now, so that --help is quick

    as_json = options.pop("json", False)
    with display.live_progress():
        result = getattr(cupdask, command)(**options)
    if as_json:
        print(json.dumps(result, indent=1))
    else:
        summaries.show(command, result, options)
