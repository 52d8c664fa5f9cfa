"""dpv bw and dpv lat with --server, and dpv share, on private host links."""
import json
import signal
import uuid
from contextlib import contextmanager

import pytest

from tools import DPV, assert_all_verified, dpv, finish, result, started


@pytest.fixture
def name():
    return uuid.uuid4().hex


@pytest.fixture
def port(name):
    return f"--port host,name={name}"


@contextmanager
def serving(words):
    with started(DPV, *words.split(), "--server") as process:
        assert process.stderr.readline().startswith("listening on ")
        yield process


@pytest.mark.parametrize("server, client, messages", [
    ("bw", "bw --op write -b -q 2", 400),
    ("bw --progress caller --faults drop=0.02", "bw --op read -s 8K", 100),
    ("bw --progress caller", "bw -c UC", 100),
    ("bw", "bw -c UD --srq -e", 100),
    ("bw", "bw -c RAW -b -q 2", 400),
    ("lat", "lat", 100),
    ("lat", "lat -c UD -e", 100),
])
def test_the_client_describes_the_test(server, client, messages, port):
    with serving(f"{server} {port}") as process:
        row = result(f"{client} 127.0.0.1 {port} -n 100 --verify")
        assert finish(process).returncode == 0
    assert_all_verified(row, messages)
    assert (row["link"], row["server"]) == ("host", "127.0.0.1:18515")


def test_a_server_outlasts_clients_that_do_not_suit_it(port):
    with serving(f"lat :7000 {port}") as process:
        assert "nobody listens" in dpv(f"lat 127.0.0.1 {port}", status=1).stderr
        assert "refused: it runs dpv lat" in dpv(f"bw 127.0.0.1:7000 {port}", status=1).stderr
        assert result(f"lat 127.0.0.1:7000 {port} -n 5")["messages"] == 5
        assert finish(process).returncode == 0


def test_no_route(port):
    assert "is unreachable" in dpv(f"bw 192.0.2.9 {port}", status=1).stderr


@pytest.mark.parametrize("victim", [0, 1], ids=["server", "client"])
def test_a_killed_end(victim, port):
    with serving(f"bw {port}") as server, \
            started(DPV, *f"bw 127.0.0.1 {port} -a -D 0.3 --json".split()) as client:
        assert json.loads(client.stdout.readline())["errors"] == 0
        ends = [server, client]
        ends.pop(victim).kill()
        done = finish(ends[0])
    assert done.returncode == 1 and "the peer has gone" in done.stderr


def test_a_peer_of_our_own_on_the_host_link():
    row = result("bw --link host --op write -n 100 --verify")
    assert_all_verified(row, 100)
    assert (row["link"], row["server"]) == ("host", None)


@pytest.mark.parametrize("progress", ["auto", "caller"])
def test_share_gives_its_address_to_the_link(progress, name, port):
    words = f"share --port net_null0 --ip 192.0.2.7/24 --name {name} --progress {progress} --json"
    with started(DPV, *words.split()) as share:
        assert json.loads(share.stdout.readline())["ip"] == "192.0.2.7/24"
        assert result(f"info {port}")["port"]["ip"] == "192.0.2.7/24"
        share.send_signal(signal.SIGTERM)
        assert finish(share).returncode == 0


def test_info_counts_workers_and_ids(port):
    info = result(f"info {port} --workers 3")
    assert info["workers"] == 3 and info["limits"]["max_cm_id"] > 0
