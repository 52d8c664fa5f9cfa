"""Unreliable Connection: nothing is ever answered, and a fault costs one message and no more.

The peer sets AckReq as it would on RC, to tempt the device.
"""
from dataclasses import replace

import pytest

from cases import AT, bad_keys, table
from device import ALL_ACCESS, Access, Flag, QpType, State, Wc, Wr
from messages import IMM, MTU, ack, noise, read, send, write
from queue_pair import PEER_RKEY, PEER_VA
from roce import Op, Packet

sizes = pytest.mark.parametrize("size", [0, 61, MTU, MTU + 1, 3 * MTU + 2])
immediates = pytest.mark.parametrize("imm", [None, IMM], ids=["plain", "immediate"])
RECEIVE_AT, SIZE = 8192, 4 * MTU
LOSSES = {"First": 0, "Middle": 1, "later Middle": 2, "Last": 3}


@pytest.fixture
def qp(connect):
    return connect(qp_type=QpType.UC)


def expect_delivery(qp, psn, receive, size=SIZE):
    qp.send(send(psn, noise(size, "next")))
    qp.expect_received(receive, opcode=Wc.RECV, byte_len=size, imm=None)
    qp.memory.expect(RECEIVE_AT, noise(size, "next"))


def send_without(qp, packets, lost):
    qp.send(packets[:lost] + packets[lost + 1:])
    qp.testbed.settle()


@sizes
@immediates
def test_peer_sends(qp, size, imm):
    receive = qp.post_recv((AT, size))
    with qp.testbed.counting(tx_acks=0):
        qp.send(send(0, noise(size), imm))
    qp.expect_received(receive, opcode=Wc.RECV, byte_len=size, imm=imm, grh=False)
    qp.memory.expect(AT, noise(size))


@sizes
@immediates
def test_peer_writes(qp, size, imm):
    receive = qp.post_recv((0, 16))
    qp.send(write(0, AT, noise(size), imm))
    if imm:
        qp.expect_received(receive, opcode=Wc.RECV_WRITE_IMM, byte_len=size, imm=imm)
    qp.memory.expect(AT, noise(size))


@sizes
@immediates
def test_device_sends_and_writes_and_waits_for_no_answer(qp, size, imm):
    data = qp.memory.at(AT, size)
    qp.expect_sent(qp.post_send(Wr.SEND_IMM if imm else Wr.SEND, (AT, size)), opcode=Wc.SEND)
    psn = len(qp.expect(send(0, data, imm)))
    qp.expect_sent(qp.post_send(Wr.WRITE_IMM if imm else Wr.WRITE, (AT, size)), opcode=Wc.WRITE)
    qp.expect(write(psn, PEER_VA, data, imm, rkey=PEER_RKEY))


def test_the_solicited_bit_marks_the_last_packet(qp):
    qp.post_send(Wr.SEND, (AT, SIZE), flags=Flag.SOLICITED)
    assert [packet.solicited for packet in qp.drain()] == [0, 0, 0, 1]


def test_a_qp_in_rtr_receives(connect):
    qp = connect(State.RTR, qp_type=QpType.UC)
    expect_delivery(qp, 0, qp.post_recv((RECEIVE_AT, SIZE)))
    qp.expect_events("COMM_EST")


@pytest.mark.parametrize("bit", [0, 8, 16, 23])
def test_every_bit_of_a_later_packets_psn_counts(qp, bit):
    first, last = write(0, AT, noise(MTU + 8))
    with qp.testbed.counting(rx_out_of_sequence=1):
        qp.send([first, replace(last, psn=last.psn + (1 << bit))])
    qp.memory.expect(AT, first.payload)


@table("lost", LOSSES)
@pytest.mark.parametrize("next_size", [SIZE, 8], ids=["then First", "then Only"])
def test_a_lost_packet_loses_its_send_and_the_next_has_the_same_receive(qp, lost, next_size):
    receive, _ = qp.post_recv((RECEIVE_AT, SIZE)), qp.post_recv((0, SIZE))
    send_without(qp, send(0, noise(SIZE), IMM), lost)
    qp.expect_no_completion()
    qp.memory.expect(RECEIVE_AT, noise(SIZE)[:lost * MTU])
    expect_delivery(qp, 4, receive, next_size)


@table("lost", LOSSES)
def test_on_an_srq_the_receive_of_a_broken_send_fails(connect, lost):
    qp = connect(qp_type=QpType.UC, srq=True)
    first, second = qp.post_recv((RECEIVE_AT, SIZE)), qp.post_recv((RECEIVE_AT, SIZE))
    send_without(qp, send(0, noise(SIZE)), lost)
    qp.send(send(4, noise(SIZE, "next")))
    if lost:
        qp.expect_received(first, status="REM_INV_REQ_ERR")
    qp.expect_received(second if lost else first, byte_len=SIZE)
    qp.memory.expect(RECEIVE_AT, noise(SIZE, "next"))


@table("lost", LOSSES)
@pytest.mark.parametrize("srq", [False, True], ids=["own queue", "SRQ"])
def test_a_lost_packet_ends_its_write_which_takes_no_receive(connect, lost, srq):
    qp = connect(qp_type=QpType.UC, srq=srq)
    receive = qp.post_recv()
    send_without(qp, write(0, AT, noise(SIZE), IMM), lost)
    qp.memory.expect(AT, noise(SIZE)[:lost * MTU])
    qp.send(write(4, RECEIVE_AT, noise(SIZE), IMM + 1))
    qp.expect_received(receive, byte_len=SIZE, imm=IMM + 1)
    qp.memory.expect(RECEIVE_AT, noise(SIZE))


@table("order", {
    "the ends of two messages": [0, 1, 6, 7],
    "swapped Middles": [0, 2, 1, 3],
    "a Middle twice": [0, 1, 1, 2, 3],
})
def test_packets_out_of_order_never_make_a_message(qp, order):
    receive, packets = qp.post_recv((RECEIVE_AT, SIZE)), send(0, noise(SIZE)) + send(4, noise(SIZE))
    qp.send([packets[index] for index in order])
    qp.expect_no_completion()
    expect_delivery(qp, 8, receive)


def test_a_send_does_not_end_with_the_last_packet_of_a_write(qp):
    receive = qp.post_recv((RECEIVE_AT, SIZE))
    qp.send(send(0, noise(2 * MTU))[:1] + write(0, AT, noise(2 * MTU), IMM)[1:])
    qp.expect_no_completion()
    expect_delivery(qp, 2, receive)


@pytest.mark.parametrize("psn", [-1, 1000, 2**23])
def test_a_first_packet_sets_the_expected_psn(qp, psn):
    expect_delivery(qp, psn, qp.post_recv((RECEIVE_AT, SIZE)))


def drop(qp, packets, room=SIZE, **counters):
    """The packets are counted, and leave the QP running and its receive to the next message."""
    receive = qp.post_recv((RECEIVE_AT, room))
    with qp.testbed.counting(qp_errors=0, **counters):
        qp.send([replace(each, psn=psn) for psn, each in enumerate(packets)])
    qp.expect_no_completion()
    expect_delivery(qp, len(packets), receive, room)


@bad_keys
@immediates
def test_a_bad_r_key(qp, bad_key, imm):
    drop(qp, write(0, AT, noise(8), imm, rkey=bad_key(qp, Access.REMOTE_WRITE, "rkey")),
         rx_refused=1)


def test_no_later_packet_of_a_refused_write_lands(qp):
    qp.send(write(0, AT, noise(SIZE)))
    qp.memory.expect(AT, noise(SIZE))
    drop(qp, write(0, AT, noise(SIZE, "other"), rkey=0), rx_refused=1, rx_out_of_sequence=3)


def test_a_write_that_the_qp_does_not_allow(connect):
    qp = connect(qp_type=QpType.UC, access=ALL_ACCESS & ~Access.LOCAL_WRITE & ~Access.REMOTE_WRITE)
    drop(qp, write(0, AT, noise(8)), rx_refused=1)


@table("packets", {
    "short SEND First": [Packet(Op.SEND_FIRST, 0, noise(MTU - 4))],
    "long SEND Only": [Packet(Op.SEND_ONLY, 0, noise(MTU + 1))],
    "empty SEND Last": [Packet(Op.SEND_FIRST, 0, noise(MTU)), Packet(Op.SEND_LAST, 1)],
    "WRITE Only beyond its RETH": [Packet(Op.WRITE_ONLY, 0, noise(9), va=AT, length=8)],
    "WRITE Only short of its RETH": [Packet(Op.WRITE_ONLY, 0, noise(7), va=AT, length=8)],
    "WRITE First beyond its RETH": [Packet(Op.WRITE_FIRST, 0, noise(MTU), va=AT, length=8)],
})
def test_a_wrong_length(qp, packets):
    drop(qp, packets, rx_refused=1)


@pytest.mark.parametrize("room", [100, 2 * MTU + 8])
def test_a_send_longer_than_its_receive(qp, room):
    drop(qp, send(0, noise(room + 1)), room, rx_refused=1)


@table("packets", {"READ": read(0, AT, 8), "ACK": ack(0)})
def test_an_operation_that_uc_lacks(qp, packets):
    drop(qp, packets, rx_malformed=1)


def test_an_rc_request(qp):
    with qp.testbed.counting(rx_wrong_service=1):
        qp.send(write(0, AT, noise(8)), bth=dict(opcode=int(Op.WRITE_ONLY)))


@table("message", {"SEND": send(0, noise(8)), "WRITE with immediate": write(0, AT, b"", IMM)})
@pytest.mark.parametrize("srq", [False, True], ids=["own queue", "SRQ"])
def test_no_receive(connect, message, srq):
    qp = connect(qp_type=QpType.UC, srq=srq)
    with qp.testbed.counting(rx_no_receive=1, tx_rnr_naks=0):
        qp.send(message)
    expect_delivery(qp, 1, qp.post_recv((RECEIVE_AT, SIZE)))


def test_a_receive_that_comes_in_mid_message_waits_for_the_next(qp):
    first, *rest = send(0, noise(SIZE))
    qp.send([first])
    qp.testbed.settle()
    receive = qp.post_recv((RECEIVE_AT, SIZE))
    qp.send(rest)
    qp.check_nothing_else_happened()
    expect_delivery(qp, 4, receive)


def test_a_receive_with_a_bad_l_key_fails_the_qp_in_silence(qp):
    receive, spare = qp.post_recv((AT, 8), lkey=0), qp.post_recv()
    qp.send(send(0, noise(8)))
    qp.expect_received(receive, status="LOC_PROT_ERR")
    qp.expect_received(spare, status="WR_FLUSH_ERR")
    qp.expect_failure()
