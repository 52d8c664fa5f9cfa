"""Fixtures. One guest serves every test, and one process on each side serves a file and a link."""
import os
import platform
import socket
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

pytest.register_assert_rewrite("ends", "guest", "handshake", "job", "nics", "tools")

from ends import PEER, STACKS, both_stacks  # noqa: E402
from guest import VIRTIO_NET, Guest, nic, wire  # noqa: E402
from kernel import SOFT_ROCE  # noqa: E402
from network import installed  # noqa: E402
from nics import FAR_END, NICS  # noqa: E402
from switch import GUEST, LINK_MTUS, Switch  # noqa: E402

STOCK_PROGRAMS = ["ib_write_bw", "ibv_rc_pingpong", "rping", "rdma", "tc"]
TAP = "tap,ifname=guest,script=no,downscript=no,vnet_hdr=off"


@pytest.fixture(scope="session")
def switch():
    if os.geteuid():
        pytest.skip("the Soft-RoCE guest's network needs root")
    if not os.access("/dev/net/tun", os.R_OK | os.W_OK):
        pytest.skip("the Soft-RoCE guest's network needs /dev/net/tun")
    with ExitStack() as stack:
        yield Switch(stack, Path(stack.enter_context(tempfile.TemporaryDirectory())))


@pytest.fixture(scope="session")
def wires():
    """For each NIC of the second guest, a socket pair: its end, and the Soft-RoCE guest's."""
    with ExitStack() as stack:
        yield [[*map(stack.enter_context, socket.socketpair())] for _ in NICS]


@pytest.fixture(scope="session")
def booted(switch, wires):
    if platform.machine() != "x86_64":
        pytest.skip("the Soft-RoCE guest runs this machine's programs, and is an x86-64")
    ends = [end for _, end in wires]
    hardware = ["-m", 256, *nic(VIRTIO_NET, "eth0", GUEST, TAP)]
    for each, end in zip(NICS, ends):
        hardware += nic(VIRTIO_NET, each.far_interface, FAR_END, wire(end))
    with Guest() as guest:
        guest.boot(switch.folder, hardware, SOFT_ROCE, [PEER, *map(installed, STOCK_PROGRAMS)],
                   wires=ends, enter=switch.enter)
        guest.add_rxe("rxe0", "eth0", GUEST)
        yield guest


@pytest.fixture
def guest(booted):
    """pytest shows what the guest's kernel said during a test that fails."""
    yield booted
    print(booted.console.read(), end="")


@pytest.fixture(scope="module", params=list(LINK_MTUS))
def link(request, booted):
    booted.set_mtu(LINK_MTUS[request.param])
    return request.param


@pytest.fixture(scope="module")
def peers(booted, switch, link):
    with both_stacks(booted, switch.port(link)) as pair:
        yield pair


@pytest.fixture(params=STACKS, ids=[f"from_{stack}" for stack in STACKS])
def initiator(request):
    """The stack that makes the requests, or is the client."""
    return request.param


@pytest.fixture(params=[4, 6], ids=["ipv4", "ipv6"])
def version(request):
    return request.param


@pytest.fixture
def pair(peers, guest, initiator):
    yield peers if initiator == "dpverbs" else peers.reversed()
    peers.close()
