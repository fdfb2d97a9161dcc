"""Bytes from archives, pipes and a real web server on loopback."""

import bz2
import errno
import gzip
import io
import itertools
import lzma
import os
import re
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pandas as pd
import pytest

from linfit.errors import DataError, UsageError
from linfit.reading.streams import Spool
from linfit.report.destinations import check_outputs

VERSIONS = itertools.count()
VALUES = list(range(20_000))
TEXT = b"x,y\n" + b"".join(b"%d,1\n" % x for x in VALUES)
FILES = {"a.csv": TEXT, "a.gz": gzip.compress(TEXT), "a.parquet": pd.DataFrame({"x": VALUES}).to_parquet()}


class Handler(BaseHTTPRequestHandler):
    """The first step of the path says how the server behaves."""

    def do_GET(self):
        *_, manner, name = self.path.partition("?")[0].split("/")
        if manner.isdigit():
            return self.send_error(int(manner))
        data = whole = FILES[name]
        asked = re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", ""))
        if manner in ("ranges", "changing") and asked:
            first = int(asked[1])
            data = whole[first : int(asked[2] or len(whole)) + 1]
            self.send_response(206)
            self.send_header("Content-Range", f"bytes {first}-{first + len(data) - 1}/{len(whole)}")
        else:
            self.send_response(200)
        if manner == "changing":
            self.send_header("ETag", str(next(VERSIONS)))
        if manner != "endless":
            self.send_header("Content-Length", len(data))
        self.end_headers()
        with suppress(OSError):
            self.wfile.write(data[: data.index(b"\n9000,") + 1] if manner == "cut" else data)

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as running:
        threading.Thread(target=running.serve_forever, args=[0.05], daemon=True).start()
        yield f"http://127.0.0.1:{running.server_port}"
        running.shutdown()


@pytest.mark.parametrize("manner", ["ranges", "whole", "endless"])
@pytest.mark.parametrize("name", FILES)
def test_a_web_server_with_or_without_ranges_and_lengths(read, server, manner, name):
    assert read([f"{server}/{manner}/{name}?key=a%2Fb*"], size=50_000)[0] == VALUES


@pytest.mark.parametrize(
    ("manner", "words"),
    [("403", "403 Forbidden"), ("404", "404 Not Found"), ("cut", "cannot read"), ("changing", "changed")],
)
def test_a_web_servers_faults(read, server, manner, words):
    with pytest.raises(DataError, match=words):
        read([f"{server}/{manner}/a.csv"])


def test_no_output_holds_a_urls_secrets(cli, server):
    url = server.replace("//", "//me:secret@") + "/{}/a.csv?token=secret"
    outputs = ["r.csv", "m.json", "r.html"]
    flags = "-t x -x y --residuals {} --save {} --report {} --format json".format(*outputs)
    done = cli(f"fit {url.format('ranges')} {flags}")
    texts = [Path(name).read_text(encoding="utf-8") for name in outputs]
    failed = cli(f"fit {url.format('403')} -t x --each --format json", status=1)
    assert "/ranges/a.csv" in texts[0]
    assert "secret" not in "".join([*texts, done.out, done.err, failed.out, failed.err])


def test_a_proxy_is_used(read, server, monkeypatch):
    for name in ("no_proxy", "NO_PROXY", "HTTP_PROXY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("http_proxy", server)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        assert read([f"http://127.0.0.1:{silent.getsockname()[1]}/whole/a.csv"])[0] == VALUES


def test_a_glob_may_start_with_http(read):
    Path("http_log1.csv").write_text("x\n1\n")
    assert read(["http_log*.csv"])[0] == [1]


@pytest.mark.parametrize(
    "spelling",
    ["file://{}/a b", "file://localhost{}/a%20b", "file:{}/a b", "local://a b", "zip://t::file://{}/a b", "."],
)
def test_no_spelling_of_an_input_is_overwritten(read, spelling):
    Path("a b").write_text("x\n1\n")
    with pytest.raises(UsageError, match="an input"):
        check_outputs({"--save": "a b"}, [spelling.format(os.getcwd())])


@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress, lzma.compress])
def test_every_stream_of_an_archive_is_read_or_refused(read, pack):
    first, second = pack(b"x\n1\n"), pack(b"2\n")
    Path("d").write_bytes(first + second + bytes(8))
    assert read(["d"])[0] == [1, 2]
    for damaged in (b"X" + second[1:], second[:-5]):
        Path("d").write_bytes(first + damaged)
        with pytest.raises(DataError, match="damaged"):
            read(["d"])


def test_plain_files_need_no_codec_and_plots_no_notebook(cli):
    script = "import sys; sys.modules['_lzma'] = sys.modules['lzma'] = None; from linfit.cli.main import main; main()"
    command = [sys.executable, "-c", script, "fit", "humidity.csv", "-t", "H", "--plot", "p.svg"]
    environment = os.environ | {"MPLBACKEND": "module://matplotlib_inline.backend_inline"}
    subprocess.run(command, env=environment, check=True, capture_output=True)
    assert Path("p.svg").stat().st_size


class FullDisk(io.BytesIO):
    def write(self, data):
        raise OSError(errno.ENOSPC, "No space left on device")


def test_a_full_disk_stops_a_pipe_only_if_its_copy_is_needed(monkeypatch):
    monkeypatch.setattr("tempfile.TemporaryFile", lambda **_: FullDisk())
    monkeypatch.setattr("linfit.reading.streams.IN_MEMORY", 1500)
    spare = Spool(io.BytesIO(TEXT))
    spare.replay()(1000)
    spare.room = 1 << 28
    again = spare.replay()
    assert b"".join(iter(lambda: again(1000), b"")) == TEXT
    assert not spare.whole
    with pytest.raises(DataError, match="TMPDIR"):
        Spool(io.BytesIO(TEXT)).replay()(2000)
