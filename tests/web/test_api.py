"""The interface for programs and the guards, on a real server."""

import asyncio
import datetime
import gzip
import io
import json
import os
import re
import signal
import socket
import ssl
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import h5py
import httpx
import jsonschema
import psutil
import pytest

from cupdask.cli.main import main
from cupdask.models.store.folder import PACKAGED
from cupdask.web import limits
from cupdask.web.lanes import Lane
from cupdask.web.serve import _uploads_folder
from tests.readers.lab_layouts import PERSONAL
from tests.web.server import by_command, nearly, serving, until

FORM = "multipart/form-data; boundary=x"
TYPED = {"finding": ["KRAS G12D", "TP53 R175H", "MSS"], "sex": "F", "age": 67, "consider": ["pancreas", "colon"]}


def upload(server, files, path="/api/predict", **fields):
    return server.client.post(path, data=fields, files=files)


def findings_table(n_samples):
    rows = (f"P{number}\tKRAS G12D\nP{number}\tTP53 R{number + 1}H\n" for number in range(n_samples))
    return {"findings": ("week.tsv", "sample\tfinding\n" + "".join(rows))}


@contextmanager
def begun(server, length, content_type="application/json", tls=None):
    """A connection on which a request's headers have been sent, but not its body."""
    url = httpx.URL(server.url)
    plain = socket.create_connection((url.host, url.port), timeout=30)
    with tls.wrap_socket(plain, server_hostname=url.host) if tls else plain as connection:
        connection.sendall(
            f"POST /api/predict HTTP/1.1\r\nHost: {url.host}\r\nAuthorization: Bearer {server.token}\r\n"
            f"Content-Type: {content_type}\r\nContent-Length: {length}\r\n\r\n".encode()
        )
        yield connection


def test_it_prints_one_address_on_loopback_and_listens_only_there(server):
    assert re.fullmatch(r"http://127\.0\.0\.1:\d+/\?token=[\w-]{32}", server.address)
    server.client.get("/health")
    connections = psutil.Process(server.process.pid).net_connections()
    assert [one.laddr.ip for one in connections if one.status == "LISTEN"] == ["127.0.0.1"]


def test_json_gets_the_commands_answer_as_the_description_says(server, tmp_path):
    records = server.client.post("/api/predict", json=TYPED).json()
    assert records == nearly(by_command(tmp_path, TYPED))
    description = server.client.get("/api/openapi.json").json()
    operation, parts = description["paths"]["/api/predict"]["post"], {"components": description["components"]}
    asked = operation["requestBody"]["content"]["application/json"]["schema"]
    jsonschema.validate(TYPED | {"age": "67"}, asked)
    jsonschema.validate(records, operation["responses"]["200"]["content"]["application/json"]["schema"] | parts)
    assert not {"mutations", "samples", "cluster", "cohort"} & asked["properties"].keys()
    assert set(description["paths"]) == {"/health", "/api/predict"}


@pytest.mark.parametrize(
    "options",
    ["lab_report", "expression", "findings", "mutations segments fusions samples", "mutations copy_number"],
)
def test_files_get_the_commands_answer_and_are_then_gone(options, server, files, tmp_path):
    given = {option: files[option] for option in options.split()}
    response = upload(server, {option: (path.name, path.read_bytes()) for option, path in given.items()})
    assert response.json() == nearly(by_command(tmp_path, given))
    assert not server.uploads


def test_clients_who_ask_at_once_each_get_their_own_answer(server):
    patients = [{"sample": f"P{at}", "finding": f"BRAF V600{change}"} for at, change in enumerate("EKRD")]
    patients.insert(2, {"finding": "BRAF gibberish"})

    def ask(patient):
        return server.client.post("/api/predict", json=patient).json()

    with ThreadPoolExecutor(len(patients)) as clients:
        assert list(clients.map(ask, patients)) == nearly(list(map(ask, patients)))


@pytest.mark.parametrize(
    "keywords",
    [{"finding": "KRAS gibberish"}, {"finding": "KRAS G12C", "sex": "x"}, {"histology": "blue"}, {"sex": "F"}],
)
def test_bad_input_gets_the_command_lines_message(keywords, server, tmp_path, capsys):
    response = server.client.post("/api/predict", json=keywords)
    main(["predict", "pan-cancer", *(f"--{name}={value}" for name, value in keywords.items()), "--out", str(tmp_path)])
    assert response.status_code == 422
    assert capsys.readouterr().err == f"error: {response.json()['detail']}\n"


@pytest.mark.parametrize(
    "body", [b"", b"[]", b"{", b"\xff", b"[" * 5000, b'{"finding": [[1]]}', b'{"finding": "\\ud800"}', b'{"self": 1}']
)
def test_a_malformed_body_is_bad_input(body, server):
    assert server.client.post("/api/predict", content=body).status_code == 422


def test_a_bad_file_is_named_as_its_user_named_it_and_is_gone(server):
    response = upload(server, {"mutations": ("week 1/P 1.maf", "no\ttable\n1\t2\n")})
    assert response.status_code == 422
    assert response.json()["detail"].startswith("week 1/P 1.maf ")
    assert not server.uploads


def form_part(option, content):
    return f'--x\r\nContent-Disposition: form-data; name="{option}"; filename="a"\r\n\r\n{content}\r\n'.encode()


def spooled(server):
    """The server's open files in its temporary folder. They have no name there, and so only Linux lists them."""
    links = Path(f"/proc/{server.process.pid}/fd").iterdir()
    return [link for link in links if str(server.folder / "tmp") in os.path.realpath(link) and not link.is_dir()]


@pytest.mark.parametrize("ending", [b"", b"--x\r\nno header\r\n\r\n"], ids=["cut short", "malformed"])
def test_a_form_that_is_not_whole_gets_no_answer_from_its_first_files(ending, server, files):
    body = form_part("mutations", files["mutations"].read_text()) + form_part("segments", "1") + ending
    response = server.client.post("/api/predict", content=body, headers={"Content-Type": FORM})
    assert (response.status_code, server.log) == (400, "")


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_a_large_upload_is_spooled_no_longer_than_its_request_lasts(server):
    body = form_part("lab_report", "x" * 2 * limits.MIB)
    with begun(server, 2 * len(body), FORM) as connection:
        connection.sendall(body)
        until(lambda: spooled(server))
    until(lambda: not spooled(server))
    for ending, status in (b"--x--\r\n", 422), (b"", 400):
        response = server.client.post("/api/predict", content=body + ending, headers={"Content-Type": FORM})
        assert (response.status_code, spooled(server), server.uploads) == (status, [], [])


@pytest.mark.parametrize("option", ["mutations", "lab_report", "priors", "study", "reference", "cohort", "cluster"])
def test_no_request_names_a_path(option, server, files):
    path = str(files["mutations"])
    as_field = upload(server, {option: (None, path)}, finding="KRAS G12C")
    for response in server.client.post("/api/predict", json={option: path, "finding": "KRAS G12C"}), as_field:
        assert response.status_code == 422
        assert re.search("takes a file|not an option of the server", response.json()["detail"])


@pytest.mark.parametrize("name", ["../a.maf", "/a.maf", "file://a.maf", "..", "a" * 300])
def test_a_files_name_is_no_path(name, server, files):
    response = upload(server, {"mutations": (name, files["mutations"].read_bytes())})
    assert (response.status_code, "plain name" in response.text) == (422, True)


@pytest.mark.parametrize("how", ["link", "storage"])
def test_a_files_content_names_no_path(how, server, files):
    with h5py.File(content := io.BytesIO(), "w") as file:
        if how == "link":
            file["X"] = h5py.ExternalLink(str(files["expression"]), "/X")
        else:
            file.create_dataset("X", (1, 4), "u1", external=[(str(files["expression"]), 0, 4)])
    response = upload(server, {"expression": ("a.h5ad", content.getvalue())})
    assert (response.status_code, "refers to data outside itself" in response.text) == (422, True)


@pytest.mark.parametrize(
    "route", ["GET /", "GET /static/page.js", "GET /api/openapi.json", "POST /api/predict", "POST /page/report"]
)
def test_all_but_the_health_check_need_the_token(route, server):
    with httpx.Client(base_url=server.url, trust_env=False) as stranger:
        assert stranger.get("/health").json() == {"status": "ok"}
        for wrong in {}, {"headers": {"Authorization": "Bearer no"}}, {"params": {"token": "né"}}:
            assert stranger.request(*route.split(), **wrong).status_code == 401


def test_the_pages_cookie_is_not_the_token_and_opens_only_the_page(server):
    with httpx.Client(base_url=server.url, trust_env=False) as browser:
        cookie = browser.get(server.address).headers["set-cookie"]
        assert "HttpOnly" in cookie
        assert server.token not in cookie
        own = {"json": {"finding": "MSS"}, "headers": {"Origin": server.url}}
        assert browser.post("/page/lines", **own).status_code == 200
        assert browser.post("/page/lines", json=own["json"]).status_code == 401
        assert browser.post("/api/predict", **own).status_code == 401


@pytest.mark.parametrize(
    ("header", "value", "status"),
    [("Host", "other.test", 421), ("Host", "[", 421), ("Origin", "http://127.0.0.1:1", 403), ("Origin", "null", 403)],
)
def test_another_host_or_origin_is_refused_even_with_the_token(header, value, status, server):
    assert server.client.post("/api/predict", json=TYPED, headers={header: value}).status_code == status


def test_every_response_forbids_inline_code_and_caching(server):
    for response in map(server.client.get, ("/", "/static/page.css", "/nowhere")):
        policy = response.headers["content-security-policy"]
        assert policy.startswith("default-src 'none'")
        assert "unsafe" not in policy
        assert response.headers["cache-control"] == "no-store"


def test_too_large_a_request_is_refused_before_its_body_comes(server):
    with begun(server, limits.UPLOAD_BYTES + 1, FORM) as connection:
        assert connection.recv(12) == b"HTTP/1.1 413"
    unmeasured = iter([b" " * limits.TEXT_BYTES, b"{}"])
    assert server.client.post("/api/predict", content=unmeasured).status_code == 413


def test_each_other_limit_is_named_in_its_refusal(server):
    packed = gzip.compress(bytes(8 * limits.MIB)) * (limits.UNPACKED_BYTES // (8 * limits.MIB) + 1)
    sheet = "sample\n" + "".join(f"P{number}\n" for number in range(limits.SAMPLES + 1))
    responses = {
        "limit of 512 MiB": upload(server, {"mutations": ("a.maf.gz", packed)}),
        "limit is 1,000": upload(server, {"samples": ("a.tsv", sheet), "mutations": ("a.maf", "never read")}),
        "limit is 2,000": server.client.post("/api/predict", json={"finding": ["MSS"] * (limits.LINES + 1)}),
    }
    for words, response in responses.items():
        assert (response.status_code, words in response.text) == (413, True)
    assert not server.uploads


def test_one_request_too_many_is_refused_until_there_is_room(server):
    with ExitStack() as connections:
        for _ in range(limits.REQUESTS_AT_ONCE):
            connections.enter_context(begun(server, 10))
        until(lambda: server.client.get("/").status_code == 503)
        assert server.client.get("/health").status_code == 200
    until(lambda: server.client.get("/").status_code == 200)


def test_typing_is_answered_while_a_batch_runs_which_stops_when_its_user_leaves(server):
    with server.client.stream("POST", "/page/batch", files=findings_table(limits.SAMPLES)) as batch:
        lines = batch.iter_lines()
        assert json.loads(next(lines))["total"] == limits.SAMPLES
        assert not server.uploads
        assert server.client.post("/api/predict", json=TYPED).status_code == 200
        workers = psutil.Process(server.process.pid).children()
    until(lambda: not all(worker.is_running() for worker in workers))  # so the batch had not finished


def test_a_start_deletes_the_uploads_of_a_killed_server_and_nothing_else(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    for name, mode in {"cupdask-uploads-killed": 0o700, "cupdask-uploads-kept": 0o755, "linked": 0o700}.items():
        (tmp_path / name / "request").mkdir(parents=True)
        (tmp_path / name).chmod(mode)
    (tmp_path / "cupdask-uploads-link").symlink_to(tmp_path / "linked")
    with _uploads_folder() as running:
        Path(running, "request").mkdir()
        with _uploads_folder():
            left = {path.parent.name for path in tmp_path.glob("*/request")}
    assert left == {"cupdask-uploads-kept", "cupdask-uploads-link", "linked", Path(running).name}


def test_a_worker_past_its_memory_is_stopped(monkeypatch):
    monkeypatch.setattr(limits, "WORKER_BYTES", limits.MIB)

    async def start():
        async with Lane(PACKAGED["pan-cancer"], 1, large=False).running() as event:
            return event

    assert "needs more than 1 MiB" in asyncio.run(start())["detail"]


def test_nothing_of_a_request_is_logged(server, files):
    report = files["lab_report"]
    responses = [upload(server, {"lab_report": (report.name, report.read_bytes()[:end])}) for end in (None, 300)]
    assert [response.status_code for response in responses] == [200, 422]
    assert not any(word in response.text for word in PERSONAL for response in responses)
    assert server.log == ""


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--host 0.0.0.0", "needs TLS and a token of your own"),
        ("--host 0.0.0.0 --token-file token", "needs TLS"),
        ("--host 0.0.0.0 --certificate token", "needs TLS"),
        ("--host 0.0.0.0 --certificate token --token-file token", "give --server-name"),
        ("--certificate token", "cannot be used for TLS"),
        ("--token-file short", "20 to 200"),
        ("--port {port}", "address already in use"),
    ],
)
def test_an_unsafe_or_impossible_start_is_refused(options, message, server, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "token").write_text("x" * 20)
    (tmp_path / "short").write_text("secret")
    assert main(["serve", *options.format(port=httpx.URL(server.url).port).split()]) == 2
    assert message in capsys.readouterr().err


def write_certificate(path):
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec

    key, name, now = (
        ec.generate_private_key(ec.SECP256R1()),
        x509.Name.from_rfc4514_string("CN=test"),
        datetime.datetime.now(),
    )
    day, pem = datetime.timedelta(1), serialization.Encoding.PEM
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    certificate = builder.add_extension(x509.SubjectAlternativeName([x509.DNSName("localhost")]), False)
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.write_bytes(certificate.sign(key, hashes.SHA256()).public_bytes(pem) + private)


def test_a_trained_model_is_served_over_tls_with_ones_own_token_and_leaves_nothing(model, tmp_path):
    token, certificate = "a-token-of-the-users-own", tmp_path / "tls.pem"
    (tmp_path / "token").write_text(f"{token}\n")
    write_certificate(certificate)
    options = model, "--certificate", certificate, "--token-file", tmp_path / "token", "--server-name", "localhost"
    tls = ssl.create_default_context(cafile=certificate)
    with serving(tmp_path, *options, token=token, verify=tls) as server:
        assert re.fullmatch(r"https://localhost:\d+/\?token=YOUR-TOKEN", server.address)
        page = server.client.get("/", params={"token": token})
        assert "It knows 3 cancer types" in page.text
        assert page.headers["set-cookie"].endswith("Secure")
        workers = psutil.Process(server.process.pid).children()
        with begun(server, 10, tls=tls):
            server.client.get("/health")  # by when the other request is under way
            server.process.send_signal(signal.SIGTERM)
            assert server.process.wait(30) == 128 + signal.SIGTERM
    assert not any(worker.is_running() for worker in workers)
    assert not list((tmp_path / "tmp").iterdir())
    assert "Traceback" not in server.log
