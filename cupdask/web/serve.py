"""The serve command: where it listens, its token, and starting and stopping."""

import asyncio
import fcntl
import ipaddress
import logging
import os
import re
import secrets
import shutil
import socket
import ssl
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import uvicorn

from cupdask.commands import ServeOptions, command
from cupdask.errors import InputError
from cupdask.web import limits
from cupdask.web.app import Service, make_app
from cupdask.web.guards import Guard
from cupdask.web.lanes import Lane

_MOST_WORKERS = 4
_UPLOADS = "cupdask-uploads-"
_OWN_TOKEN = re.compile(r"[\w.~-]{20,200}", re.ASCII)
_LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")


@command
def serve(options: ServeOptions) -> None:
    """Serve a page and an HTTP interface for a model, until Ctrl-C. It prints the page's address when it is ready."""
    token = _own_token(options.token_file) if options.token_file else secrets.token_urlsafe(24)
    try:
        family, *_, address = socket.getaddrinfo(options.host, options.port, type=socket.SOCK_STREAM)[0]
    except (OSError, UnicodeError):
        raise InputError(f"--host {options.host} is no address of this machine.") from None
    _require_protection(options, ipaddress.ip_address(address[0]))
    try:
        listener = socket.create_server(address, family=family)
    except OSError as error:
        cause = os.strerror(error.errno or 0).lower()
        raise InputError(
            f"Cannot listen on {options.host}, port {options.port}: {cause}. Try another --port."
        ) from None
    logging.getLogger("python_multipart").setLevel(logging.CRITICAL)  # its warnings quote a malformed form
    with listener, _uploads_folder() as uploads:
        asyncio.run(_run(options, token, listener, uploads))


@contextmanager
def _uploads_folder() -> Iterator[str]:
    """A private folder for uploads. A server locks its own, so uploads in an unlocked one are a killed server's."""
    for upload in list(Path(tempfile.gettempdir()).glob(f"{_UPLOADS}*/*")):
        with suppress(OSError), _locked(upload.parent):
            status = upload.parent.stat()
            if status.st_uid == os.getuid() and stat.S_IMODE(status.st_mode) == 0o700:  # as a server makes it
                shutil.rmtree(upload)
    with tempfile.TemporaryDirectory(prefix=_UPLOADS) as folder, _locked(Path(folder)):
        yield folder


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Hold a folder's lock. It is an OSError if another process does, or if the path is a link."""
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)


def _own_token(path: str) -> str:
    token = Path(path).read_text(encoding="utf-8-sig", errors="replace").strip()
    if not _OWN_TOKEN.fullmatch(token):
        raise InputError(f"{path} must hold one token, of 20 to 200 letters, digits and the signs - . _ ~")
    return token


def _require_protection(options: ServeOptions, address: ipaddress.IPv4Address | ipaddress.IPv6Address) -> None:
    if not address.is_loopback and not (options.certificate and options.token_file):
        raise InputError(
            f"Other machines can reach {options.host}, so it needs TLS and a token of your own. "
            "Give --certificate, --key and --token-file."
        )
    if address.is_unspecified and not options.server_name:
        raise InputError(f"--host {options.host} is every address, so give --server-name: the name that users type.")
    if options.key and not options.certificate:
        raise InputError("--key needs its --certificate.")
    if options.certificate:
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(options.certificate, options.key, password="")
        except OSError as error:
            raise InputError(
                f"{options.certificate} cannot be used for TLS ({error.strerror}). "
                "Give a certificate and its --key as PEM files, without a password."
            ) from None


async def _run(options: ServeOptions, token: str, listener: socket.socket, uploads: str) -> None:
    small = Lane(options.model, options.workers or min(os.cpu_count() or 1, _MOST_WORKERS), large=False)
    large = Lane(options.model, limits.LARGE_WORKERS, large=True)
    async with small.running() as first, large.running():
        if "result" not in first:
            raise InputError(first["detail"])
        names = [name.lower() for name in (*options.server_name, options.host, *_LOOPBACK_NAMES)]
        port, scheme = listener.getsockname()[1], "https" if options.certificate else "http"
        config = uvicorn.Config(
            Guard(make_app(Service(small, large, uploads), first["result"]), token, names, port, scheme),
            ssl_certfile=options.certificate,
            ssl_keyfile=options.key,
            http="h11",
            ws="none",
            lifespan="off",
            log_config=None,
            log_level="critical",  # the guard tells of faults; uvicorn would print a traceback at Ctrl-C
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=2,
        )
        host = f"[{names[0]}]" if ":" in names[0] else names[0]
        # A server that runs for long has its output kept in a log, so a token that lasts is not printed.
        print(f"{scheme}://{host}:{port}/?token={'YOUR-TOKEN' if options.token_file else token}", flush=True)
        await uvicorn.Server(config).serve([listener])
