"""Memory windows as the peer meets them: their bounds, SEND with invalidate, and revocation."""
from dataclasses import replace

import pytest

from cases import AT, table
from device import Flag, QpType, Wc, Wr
from messages import MTU, ack, nak, noise, read, send_invalidate, write
from queue_pair import PEER_RKEY
from roce import ACCESS_NAK

sizes = pytest.mark.parametrize("size", [0, 61, MTU + 1, 2 * MTU + 2])
RECEIVE_AT = 8192


def expect_open(qp, psn, rkey):
    qp.send(write(psn, AT, noise(8, psn), rkey=rkey))
    qp.expect(ack(psn))
    qp.memory.expect(AT, noise(8, psn))


def expect_refused(qp, request):
    qp.send(request)
    qp.expect(nak(request[0].psn, ACCESS_NAK))
    qp.expect_failure("QP_ACCESS_ERR")


@pytest.mark.parametrize("mw_type", [1, 2])
@table("request_for", {
    "a byte before": lambda rkey: write(1, AT - 1, noise(8), rkey=rkey),
    "a byte beyond": lambda rkey: write(1, AT + 1, noise(8), rkey=rkey),
    "another right": lambda rkey: read(1, AT, 8, rkey),
    "another tag": lambda rkey: write(1, AT, noise(8), rkey=rkey ^ 1),
})
def test_a_window_grants_only_what_was_bound(qp, mw_type, request_for):
    rkey = qp.open_window(AT, 8, mw_type)["rkey"]
    expect_open(qp, 0, rkey)
    expect_refused(qp, request_for(rkey))


@sizes
def test_device_sends_with_invalidate(qp, size):
    request = qp.post_send(Wr.SEND_INV, (AT, size), operands=[PEER_RKEY],
                           flags=Flag.SIGNALED | Flag.SOLICITED)
    packets = send_invalidate(0, qp.memory.at(AT, size), PEER_RKEY)
    packets[-1].solicited = True
    qp.expect(packets)
    qp.expect_no_completion()
    qp.send(ack(packets[-1].psn))
    qp.expect_sent(request, opcode=Wc.SEND)


@sizes
def test_peer_sends_with_invalidate(qp, size):
    rkey, receive = qp.open_window(AT, 8)["rkey"], qp.post_recv((RECEIVE_AT, size))
    expect_open(qp, 0, rkey)
    packets = send_invalidate(1, noise(size), rkey)
    qp.send(packets)
    qp.expect(ack(len(packets)), msn=2)
    qp.expect_received(receive, opcode=Wc.RECV, byte_len=size, imm=None, invalidated_rkey=rkey)
    qp.memory.expect(RECEIVE_AT, noise(size))
    expect_refused(qp, write(len(packets) + 1, AT, noise(8), rkey=rkey))


def test_a_duplicate_does_not_invalidate_again(qp):
    window, receive, _ = qp.open_window(AT, 8), qp.post_recv(), qp.post_recv()
    request = send_invalidate(0, b"", window["rkey"])
    qp.send(request)
    qp.expect(ack(0))
    qp.expect_received(receive, invalidated_rkey=window["rkey"])
    qp.bind(window, AT, 8)
    qp.send(request)
    qp.expect(ack(0), msn=1)
    expect_open(qp, 1, request[0].invalidate_rkey)


@table("key", {
    "zero": lambda qp: 0,
    "a region": lambda qp: qp.region["rkey"],
    "a type 1 window": lambda qp: qp.open_window(AT, 8, 1)["rkey"],
    "another tag": lambda qp: qp.open_window(AT, 8)["rkey"] ^ 1,
    "a destroyed window": lambda qp: qp.release(qp.open_window(AT, 8))["rkey"],
})
@pytest.mark.parametrize("size", [8, MTU + 8])
def test_a_key_that_cannot_be_invalidated_is_acknowledged_and_fails_the_responder(qp, key, size):
    packets = send_invalidate(0, noise(size), key(qp))
    receive, spare = qp.post_recv((RECEIVE_AT, size)), qp.post_recv()
    qp.send(packets)
    qp.expect(ack(packets[-1].psn))
    qp.expect_received(receive, status="MW_BIND_ERR")
    qp.expect_received(spare, status="WR_FLUSH_ERR")
    qp.expect_failure()
    qp.memory.expect(RECEIVE_AT, noise(size))


def test_a_peer_cannot_invalidate_the_window_of_another_domain(connect):
    owner, other = connect(), connect()
    other.memory = owner.memory
    rkey, receive = owner.open_window(AT, 8)["rkey"], other.post_recv()
    other.send(send_invalidate(0, b"", rkey))
    other.expect(ack(0))
    other.expect_received(receive, status="MW_BIND_ERR")
    other.expect_failure()
    expect_open(owner, 0, rkey)


revocations = table("mw_type, revoke", {
    "invalidated": (2, lambda qp, window: qp.invalidate(window)),
    "destroyed": (2, lambda qp, window: qp.release(window)),
    "unbound": (1, lambda qp, window: qp.bind(window, AT, 0)),
    "bound again": (1, lambda qp, window: qp.bind(window, AT, 3 * MTU)),
})


@revocations
def test_a_window_revoked_in_mid_write(qp, mw_type, revoke):
    window = qp.open_window(AT, 3 * MTU, mw_type)
    first, *rest = write(0, AT, noise(3 * MTU), rkey=window["rkey"])
    qp.send([replace(first, ack_req=True)])
    qp.expect(ack(0))
    revoke(qp, window)
    expect_refused(qp, rest)
    qp.memory.expect(AT, first.payload)


@revocations
def test_on_uc_that_costs_only_the_rest_of_the_write(connect, mw_type, revoke):
    qp = connect(qp_type=QpType.UC)
    window = qp.open_window(AT, 3 * MTU, mw_type)
    first, *rest = write(0, AT, noise(3 * MTU), rkey=window["rkey"])
    qp.send([first])
    qp.expect_silence()
    revoke(qp, window)
    qp.send(rest + write(3, 0, noise(8)))
    qp.memory.expect(AT, first.payload)
    qp.memory.expect(0, noise(8))
