"""`dpv bw` and `dpv lat` between two hosts, each of which loses 1% of what it sends."""
import json

import pytest

from actors import Program, Share, flags
from tools import DPV, assert_all_verified, run

MESSAGES = 600


def assert_loss_was_handled(row):
    if row["service"] in ("UC", "UD", "RAW"):
        assert (row["messages"], row["errors"]) == (MESSAGES, 0)
        assert 0 < row["lost"] < MESSAGES
        assert row["verified"] == MESSAGES - row["lost"]
    else:
        assert_all_verified(row, MESSAGES)
        assert row["retransmits"]


@pytest.mark.parametrize("topology, version, test, service, op", [
    ("veth", 4, "bw", "RC", "write"), ("veth", 6, "lat", "UC", "send"),
    ("veth", 6, "bw", "UD", "send"), ("tap", 6, "bw", "RC", "read"),
    ("tap", 4, "bw", "UC", "write"), ("tap", 4, "lat", "UD", "send"),
    ("bridge", 6, "lat", "RC", "send"), ("bridge", 6, "bw", "UC", "send"),
    ("bridge", 4, "bw", "UD", "send"), ("router", 4, "bw", "RC", "send"),
    ("router", 6, "bw", "RC", "write"), ("router", 4, "bw", "UC", "send"),
    ("router", 6, "lat", "UD", "send"),
])
def test_what_arrives_is_right(network, topology, version, test, service, op):
    def device(host):
        return flags(host.settings([version]) | {"faults": f"drop=0.01,seed={host.number}"})

    a, b = getattr(network, topology)()
    server = Program(b, DPV, test, "--server", *device(b))
    server.await_words("listening")
    row = json.loads(run(*a.enter, DPV, test, b.address(version), *device(a), "-c", service,
                         "--op", op, "-s", 1000 if service == "UD" else 3000, "-n", MESSAGES,
                         "--events", "--verify", "--json").stdout)
    assert server.status() == 0
    assert_loss_was_handled(row)


@pytest.mark.parametrize("service, op, size", [("RD", "send", 1000), ("XRC", "write", 3000),
                                               ("SRD", "read", 3000), ("RAW", "send", 1000)])
def test_through_two_shares(network, service, op, size):
    a, b = network.veth()
    for host in a, b:
        Share(host, faults=f"drop=0.01,seed={host.number}")
    server = Program(b, DPV, "bw", "--server")
    server.await_words("listening")
    row = json.loads(run(*a.enter, DPV, "bw", b.address(), "-c", service, "--op", op, "-s", size,
                         "-n", MESSAGES, "--events", "--verify", "--json").stdout)
    assert server.status() == 0
    assert_loss_was_handled(row)


def test_raw_says_that_it_crosses_no_router(network):
    a, b = network.router()
    server = Program(b, DPV, "bw", "--server", *flags(b.settings()))
    server.await_words("listening")
    done = run(*a.enter, DPV, "bw", b.address(), *flags(a.settings()), "-c", "RAW", status=1)
    assert "they cross no router" in done.stderr and server.status() == 1
