"""The examples, and the library as a program outside this tree meets it."""
import os
import random
import re
import uuid
from contextlib import ExitStack
from pathlib import Path

import pytest

from tools import BUILD, ROOT, finish, frames, run, started

HELLO = ROOT / "app/examples/hello.c"
GREETINGS = "hello by SEND\nhello by RDMA WRITE\n"
READ_FILE = BUILD / "app/examples/read_file"
READ_REQUEST = "12"


@pytest.mark.parametrize("env", [{}, {"DPV_PROGRESS": "caller"}, {"DPV_PROGRESS": "dedicated"},
                                 {"DPV_PORT": "net_ring0"}], ids=str)
def test_hello(env):
    assert run(BUILD / "app/examples/hello", env=env).stdout == GREETINGS


def test_hello_says_why_it_fails():
    done = run(BUILD / "app/examples/hello", env={"DPV_IP": "nonsense"}, status=1)
    assert "dpv_open_device" in done.stderr and "nonsense" in done.stderr


@pytest.mark.parametrize("progress", ["auto", "caller", "dedicated"])
def test_datagram_is_answered(progress):
    env = {"DPV_PROGRESS": progress, "DPV_IP": "192.0.2.7/24"}
    assert re.fullmatch(r'QP (\d+) heard "ping" from QP (?!\1 )(\d+) at 192.0.2.7\n'
                        r'QP \2 heard "pong" from QP \1 at 192.0.2.7\n',
                        run(BUILD / "app/examples/datagram", env=env).stdout)


@pytest.mark.parametrize("env", [{}, {"DPV_PROGRESS": "caller"}], ids=str)
def test_callback(env):
    lines = run(BUILD / "app/examples/callback", env=env).stdout.splitlines()
    assert lines == [f'the callback got "{word}"' for word in ("one", "two", "three")]


def test_echo_serves_clients_at_once():
    env = {"DPV_PORT": f"host,name={uuid.uuid4().hex}"}
    client = [BUILD / "app/examples/echo_client", "127.0.0.1"]
    texts = ["", "one", "two", "x" * 4095]
    assert "dpv_cm_connect" in run(*client, "early", env=env, status=1).stderr
    with started(BUILD / "app/examples/echo_server", env=env) as server, ExitStack() as stack:
        assert server.stderr.readline().startswith("listening")
        clients = [stack.enter_context(started(*client, text, env=env)) for text in texts]
        answers = [(done.returncode, done.stdout) for done in map(finish, clients)]
        assert answers == [(0, f"{text}\n") for text in texts]
        assert "at most 4095" in run(*client, "x" * 4096, env=env, status=2).stderr
        assert run(*client, "late", env=env).stdout == "late\n"


LIBRARIES = {"lib/libdpverbs.so": ["verbs.h", "cm.h"], "lib/ulp/libdpverbs-net.so": ["net.h"],
             "lib/ulp/libdpverbs-disk.so": ["disk.h"]}


def test_each_header_has_a_library():
    assert sorted(sum(LIBRARIES.values(), [])) == sorted(os.listdir(ROOT / "include/dpverbs"))


@pytest.mark.parametrize("library", LIBRARIES)
def test_a_library_exports_exactly_its_headers(library):
    headers = "".join((ROOT / "include/dpverbs" / name).read_text() for name in LIBRARIES[library])
    code = re.sub(r"/\*.*?\*/|typedef[^;]*;", "", headers, flags=re.S)
    declared = set(re.findall(r"\b(dpv_\w+)\(", code))
    symbols = run("nm", "-D", "--defined-only", BUILD / library).stdout
    exported = {name.partition("@")[0] for _, kind, name in map(str.split, symbols.splitlines())
                if kind != "A"}
    assert declared and exported == declared


@pytest.mark.parametrize("size", [0, 1, 4 << 20, (9 << 20) + 3])
def test_read_file_copies(size, tmp_path):
    content = random.Random(size).randbytes(size)
    (tmp_path / "in").write_bytes(content)
    (tmp_path / "out").write_text("older and longer")
    assert f"copied {size} bytes" in run(READ_FILE, tmp_path / "in", tmp_path / "out").stderr
    assert (tmp_path / "out").read_bytes() == content


def test_read_file_reads_a_file_with_no_size_by_rdma(tmp_path):
    capture = tmp_path / "frames.pcapng"
    run(READ_FILE, "/proc/version", tmp_path / "out", env={"DPV_CAPTURE": str(capture)})
    content = Path("/proc/version").read_bytes()
    assert (tmp_path / "out").read_bytes() == content
    requests = frames(capture, "infiniband.bth.opcode", "infiniband.reth.dmalen")
    assert (READ_REQUEST, str(len(content))) in requests


@pytest.mark.parametrize("alias", [Path.symlink_to, Path.hardlink_to])
def test_read_file_spares_its_input(alias, tmp_path):
    (tmp_path / "in").write_text("precious")
    alias(tmp_path / "out", tmp_path / "in")
    assert "same file" in run(READ_FILE, tmp_path / "in", tmp_path / "out", status=1).stderr
    assert (tmp_path / "in").read_text() == "precious"


@pytest.mark.parametrize("name", ["missing", "."])
def test_read_file_spares_its_output_if_it_cannot_read(name, tmp_path):
    (tmp_path / "out").write_text("precious")
    assert "cannot read" in run(READ_FILE, tmp_path / name, tmp_path / "out", status=1).stderr
    assert (tmp_path / "out").read_text() == "precious"


def test_read_file_reports_a_full_disk():
    assert "No space left" in run(READ_FILE, HELLO, "/dev/full", status=1).stderr


def test_read_file_usage():
    assert "usage" in run(READ_FILE, status=2).stderr
