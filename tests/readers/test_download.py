import hashlib
import socket
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from crossnet.errors import CrossnetError
from crossnet.readers.sets import download
from crossnet.readers.sets.download import PublicFile

CONTENT = b"0 1\n1 2\n"


def public_file(host):
    return PublicFile("toy/links.txt", f"{host}/links.txt", hashlib.sha256(CONTENT).hexdigest())


def error_of(file):
    with pytest.raises(CrossnetError) as caught:
        file.fetch()
    assert "\n" not in str(caught.value)
    return str(caught.value)


@pytest.fixture(autouse=True)
def target(tmp_path, monkeypatch):
    monkeypatch.setenv("CROSSNET_DATA", str(tmp_path / "data"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return tmp_path / "data/toy/links.txt"


@pytest.fixture
def server(tmp_path):
    """Serves `tmp_path`."""
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as http:
        threading.Thread(target=http.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{http.server_port}"
        http.shutdown()


@pytest.fixture
def closed_port():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{reserved.getsockname()[1]}"


def test_downloads_once_with_a_progress_bar(server, tmp_path, target, capsys):
    (tmp_path / "links.txt").write_bytes(CONTENT)
    assert public_file(server).fetch() == target
    assert "100%" in capsys.readouterr().err
    (tmp_path / "links.txt").unlink()
    assert public_file(server).fetch().read_bytes() == CONTENT


def test_a_present_file_needs_no_network_and_no_writing(closed_port, target):
    target.parent.mkdir(parents=True)
    target.write_bytes(CONTENT)
    target.parent.chmod(0o555)
    modified = target.parent.stat().st_mtime_ns
    assert public_file(closed_port).fetch() == target
    assert target.parent.stat().st_mtime_ns == modified


def test_a_present_file_with_another_hash_is_refused_and_spared(server, tmp_path, target):
    (tmp_path / "links.txt").write_bytes(CONTENT)
    target.parent.mkdir(parents=True)
    target.write_bytes(b"my own edits")
    assert error_of(public_file(server)).startswith(f"{target}: its SHA-256 is not")
    assert target.read_bytes() == b"my own edits"


def test_no_network_names_the_file_its_url_and_its_place(closed_port, target):
    message = error_of(public_file(closed_port))
    assert all(part in message for part in ("toy/links.txt", f"{closed_port}/links.txt", str(target)))


@pytest.mark.parametrize(("served", "reason"), [(None, "404"), (b"a login page", "wrong SHA-256")])
def test_a_bad_download_leaves_nothing(server, tmp_path, target, served, reason):
    if served:
        (tmp_path / "links.txt").write_bytes(served)
    assert reason in error_of(public_file(server))
    assert not list(target.parent.iterdir())


def test_a_silent_server_times_out(monkeypatch):
    monkeypatch.setattr(download, "TIMEOUT_SECONDS", 0.05)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        assert "no connection" in error_of(public_file(f"http://127.0.0.1:{silent.getsockname()[1]}"))


def test_a_folder_that_cannot_be_made_names_the_setting(closed_port, tmp_path):
    (tmp_path / "data").write_text("a file")
    assert "CROSSNET_DATA" in error_of(public_file(closed_port))


def test_the_default_folder_is_the_users_cache(monkeypatch):
    monkeypatch.delenv("CROSSNET_DATA")
    assert "cache" in str(download.data_folder()).lower()
