"""Our connection manager against the kernel's, with each stack as the client."""
from random import randbytes

import pytest

from ends import Status
from handshake import REJ, REQ, SIDR_REP, SIDR_REQ, bring_request, establish, expect
from switch import JUMBO, LINK_MTUS

# An event's status.
NO_LISTENER, INVALID_MTU, CONSUMER_REJECT = 8, 26, 28
SIDR_UNSUPPORTED, SIDR_REJECT = 1, 2
RDMA_UDP_QKEY = 0x01234567
# Below the ports that either stack hands out.
UNUSED_PORT = 1000


def test_a_connection_carries_every_operation_both_ways(pair, version):
    establish(pair, version)
    for direction in pair, pair.reversed():
        for operation in "send", "write", "read":
            direction.transfer(operation, 8, 2 * pair.mtu + 1)
        direction.transfer("fetch-add", 8, 8)


@pytest.mark.parametrize("first", ["client", "server"])
def test_disconnect(pair, version, first):
    establish(pair, version)
    for end in pair:
        end.ask("prepare", "responder", "send", 1, 64, 0)
        end.ask("receive")
    leaver, other = pair if first == "client" else pair.reversed()
    leaver.ask("disconnect")
    expect(other, "DISCONNECTED")
    other.ask("disconnect")
    expect(leaver, "DISCONNECTED")
    assert [end.ask("finish")["status"] for end in pair] == [Status.WR_FLUSH_ERR] * 2


def test_reject(pair, version):
    client, server = pair
    private = randbytes(REJ)
    bring_request(pair, "tcp", version, REQ)
    server.ask("reject", private)
    expect(client, "REJECTED", CONSUMER_REJECT, private)


def test_connect_with_no_listener(pair, version):
    client, server = pair
    client.ask("connect", "tcp", server.address(version), UNUSED_PORT, 1, 1, b"")
    expect(client, "REJECTED", NO_LISTENER)


@pytest.mark.parametrize("link", ["tap"], indirect=True)
@pytest.mark.parametrize("initiator", ["rxe"])
def test_linux_is_refused_a_path_mtu_beyond_our_link(pair, guest, link, request):
    client, server = pair
    request.addfinalizer(lambda: guest.set_mtu(LINK_MTUS[link]))
    guest.set_mtu(JUMBO)
    port = server.ask("listen", "tcp", server.address(4), 0)["port"]
    client.ask("connect", "tcp", server.address(4), port, 1, 1, b"")
    expect(client, "REJECTED", INVALID_MTU)


def test_sidr_finds_a_qp_that_takes_datagrams(pair, version):
    client, server = pair
    private = randbytes(SIDR_REP)
    client_qpn = bring_request(pair, "udp", version, SIDR_REQ)
    qpn = server.ask("accept", 0, 0, private)["qpn"]
    expect(client, "ESTABLISHED", private=private, qpn=qpn, qkey=RDMA_UDP_QKEY)
    assert [sender["qpn"] for sender in pair.transfer("send", 8, pair.mtu)] == [client_qpn] * 8


def test_sidr_reject(pair, version):
    client, server = pair
    private = randbytes(SIDR_REP)
    bring_request(pair, "udp", version, SIDR_REQ)
    server.ask("reject", private)
    expect(client, "UNREACHABLE", SIDR_REJECT, private)


def test_sidr_with_no_listener(pair, version):
    client, server = pair
    client.ask("connect", "udp", server.address(version), UNUSED_PORT, 0, 0, b"")
    expect(client, "UNREACHABLE", SIDR_UNSUPPORTED)
