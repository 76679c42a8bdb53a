"""A process that holds the model and answers the server, which is thus never busy itself.

It reads a line of JSON from its standard input: a task's name, and a list of requests for it. It writes each event as
a line of its request's place, a space and JSON, and then an empty line. It ends when its input does.
"""

import base64
import json
import os
import re
import sys
from collections.abc import Callable, Iterator
from typing import Any

from cupdask.errors import InputError, LimitError, fault_in_words
from cupdask.web import limits
from cupdask.workflow.served_model import Answers, ServedModel, recognise, require_self_contained

Event = dict[str, Any]
Request = dict[str, Any]  # `keywords` of `records`, and the `paths` of any uploads, which are in a `folder`


def _facts(model: ServedModel, request: Request) -> Iterator[Event]:
    model.warm_up()
    yield {"result": model.facts()}


def _lines(model: ServedModel, request: Request) -> Iterator[Event]:
    lines = request["keywords"].get("finding")
    yield {"result": model.read_lines(lines) if lines else []}


def _files(model: ServedModel, request: Request) -> Iterator[Event]:
    yield {"result": list(map(recognise, request["paths"]))}


def _records(model: ServedModel, request: Request) -> Iterator[Event]:
    yield {"result": _read(model, request, limits.SAMPLES).records()}


def _report(model: ServedModel, request: Request) -> Iterator[Event]:
    answers = _read(model, request, 1)
    yield {"result": answers.report(request["omitted"]) | {"notes": answers.notes}}


def _batch(model: ServedModel, request: Request) -> Iterator[Event]:
    answers = _read(model, request, limits.SAMPLES)
    yield {"result": {"total": len(answers.samples.ids), "notes": answers.notes, "unlisted": answers.unlisted}}
    for made in answers.reports_and_archive():
        yield {"result": {"archive": base64.b64encode(made).decode()} if isinstance(made, bytes) else made}


def _read(model: ServedModel, request: Request, most_samples: int) -> Answers:
    for path in request["paths"]:
        require_self_contained(path)
    return model.answers(request["keywords"], most_samples)


_TASKS: dict[str, Callable[[ServedModel, Request], Iterator[Event]]] = {
    "facts": _facts,
    "lines": _lines,
    "files": _files,
    "records": _records,
    "report": _report,
    "batch": _batch,
}


def _events(model: ServedModel, task: str, requests: list[Request]) -> Iterator[tuple[int, Event]]:
    """Only the task "typed" has several requests."""
    try:
        if task == "typed":
            for place, result in enumerate(model.records_of_each([request["keywords"] for request in requests])):
                yield place, _failure(result) if isinstance(result, InputError) else {"result": result}
        else:
            yield from ((0, event) for event in _TASKS[task](model, requests[0]))
    except Exception as error:
        if len(requests) == 1:
            yield 0, _failure(error)
            return
        for place, request in enumerate(requests):  # one patient's fault must not be the others' too
            yield from ((place, event) for _, event in _events(model, task, [request]))


def _failure(error: Exception) -> Event:
    if isinstance(error, InputError):
        return {"status": 413 if isinstance(error, LimitError) else 422, "detail": str(error)}
    return {"status": 500, "detail": fault_in_words(error)}


def _text(event: Event, folder: str | None) -> str:
    """The event as JSON, in which an uploaded file has only the name that its user gave it."""
    text = json.dumps(event, allow_nan=False, separators=(",", ":"))
    return re.sub(re.escape(json.dumps(folder)[1:-1]) + r"/\w+/\w+/", "", text) if folder else text


def main(location: str, niceness: str) -> None:
    """Answer until the input ends."""
    os.nice(int(niceness))
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "w", encoding="ascii")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # whatever a library prints is no reply
    try:
        model = ServedModel(location)
    except Exception as error:
        print(0, _text(_failure(error), None), end="\n\n", file=replies, flush=True)
        sys.stdin.read()
        return
    for line in sys.stdin:
        task, requests = json.loads(line)
        for place, event in _events(model, task, requests):
            print(place, _text(event, requests[place].get("folder")), file=replies, flush=True)
        print(file=replies, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
