"""`dpv bw` and `dpv lat` between two hosts, each of which loses 1% of what it sends."""
import json

import pytest

from actors import Program, flags
from tools import DPV, assert_all_verified, run

MESSAGES = 600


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
    if service == "RC":
        assert_all_verified(row, MESSAGES)
        assert row["retransmits"]
    else:
        assert (row["messages"], row["errors"]) == (MESSAGES, 0)
        assert 0 < row["lost"] < MESSAGES
        assert row["verified"] == MESSAGES - row["lost"]
