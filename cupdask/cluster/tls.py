"""The TLS key of a cluster that cupdask starts on other machines.

Each run has one new key, with a self-signed certificate. The driver, the scheduler and the workers all present that
certificate and trust no other, so only a process that can read the key can connect to any of them.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePath
from tempfile import TemporaryDirectory

from distributed import Security

from cupdask.errors import InputError

_CERTIFICATE, _KEY = "cert.pem", "key.pem"


def new_key_files() -> dict[str, str]:
    """The text of a new key and of its certificate, by file name."""
    security = Security.temporary()
    return {_CERTIFICATE: security.tls_worker_cert, _KEY: security.tls_worker_key}


def key_variables(folder: PurePath) -> dict[str, str]:
    """The environment variables that make any Dask process insist on TLS, with the key files in `folder`."""
    settings = {"require_encryption": "True"}
    settings |= {f"tls__{'__'.join(setting)}": path for setting, path in _paths(folder).items()}
    return {f"DASK_DISTRIBUTED__COMM__{name.upper()}": value for name, value in settings.items()}


@contextmanager
def temporary_key(parent: str) -> Iterator[Security]:
    """A new key for a batch system's jobs, in a temporary folder under `parent` that only its owner can open."""
    files = new_key_files()
    try:
        Path(parent).mkdir(mode=0o700, parents=True, exist_ok=True)
        temporary = TemporaryDirectory(prefix="tls-", dir=parent)
    except OSError as error:
        raise InputError(f"{parent} cannot hold TLS keys: {error.strerror}. Set shared_temp_directory.") from None
    with temporary as folder:
        for name, text in files.items():
            Path(folder, name).touch(mode=0o600)
            Path(folder, name).write_text(text, encoding="ascii")
        paths = {f"tls_{'_'.join(setting)}": path for setting, path in _paths(Path(folder)).items()}
        yield Security(require_encryption=True, **paths)


def _paths(folder: PurePath) -> dict[tuple[str, ...], str]:
    """The file for each of Dask's settings under `distributed.comm.tls`."""
    paths: dict[tuple[str, ...], str] = {("ca_file",): str(folder / _CERTIFICATE)}
    for role in ("client", "scheduler", "worker"):
        paths |= {(role, "cert"): str(folder / _CERTIFICATE), (role, "key"): str(folder / _KEY)}
    return paths
