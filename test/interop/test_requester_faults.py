"""Responses and local faults that end a connection at the requester, which sends no NAK."""
import pytest

from cases import AT, BAD_KEYS, bad_keys, table
from device import Access, Wr
from messages import MTU, ack, atomic_ack, nak, noise, read_response, send
from roce import ACCESS_NAK, INVALID_NAK, OPERATION_NAK, Op, Packet


def fail(qp, opcode, size, responses, status, lkey=None):
    """Of three requests, the second fails at PSN 1, and completes though it is unsignalled."""
    receive = qp.post_recv()
    before = qp.post_send(Wr.SEND)
    faulty = qp.post_send(opcode, (AT, size), flags=0, lkey=lkey)
    after = qp.post_send(Wr.SEND, flags=0)
    sent = qp.drain()
    qp.expect_no_completion()
    qp.send(responses)
    qp.expect_sent(before)
    qp.expect_sent(faulty, status=status)
    qp.expect_sent(after, status="WR_FLUSH_ERR")
    qp.expect_received(receive, status="WR_FLUSH_ERR")
    qp.expect_failure()
    return sent


@pytest.mark.parametrize("opcode", [Wr.SEND, Wr.WRITE, Wr.READ, Wr.COMPARE_SWAP])
@pytest.mark.parametrize("syndrome, status", [
    (INVALID_NAK, "REM_INV_REQ_ERR"), (ACCESS_NAK, "REM_ACCESS_ERR"),
    (OPERATION_NAK, "REM_OP_ERR")])
def test_a_fatal_nak(qp, opcode, syndrome, status):
    fail(qp, opcode, 8, nak(1, syndrome), status)


def test_a_nak_in_mid_send(qp):
    fail(qp, Wr.SEND, 3 * MTU, nak(2, INVALID_NAK), "REM_INV_REQ_ERR")


def test_a_nak_in_mid_read(qp):
    first = read_response(1, noise(3 * MTU))[:1]
    fail(qp, Wr.READ, 3 * MTU, first + nak(2, ACCESS_NAK), "REM_ACCESS_ERR")
    qp.memory.expect(AT, first[0].payload)


@table("opcode, response", {
    "READ data for a SEND": (Wr.SEND, read_response(1, noise(8))),
    "atomic ACK for a WRITE": (Wr.WRITE, atomic_ack(1, 5)),
    "atomic ACK for a READ": (Wr.READ, atomic_ack(1, 5)),
    "READ data for an atomic": (Wr.FETCH_ADD, read_response(1, noise(8))),
})
def test_the_wrong_kind_of_response(qp, opcode, response):
    fail(qp, opcode, 8, response, "BAD_RESP_ERR")


@table("size, response", {
    "Only a byte long": (8, Packet(Op.READ_ONLY, 1, noise(9))),
    "Only a byte short": (8, Packet(Op.READ_ONLY, 1, noise(7))),
    "Only empty": (8, Packet(Op.READ_ONLY, 1)),
    "data for an empty READ": (0, Packet(Op.READ_ONLY, 1, noise(4))),
    "short First": (2 * MTU, Packet(Op.READ_FIRST, 1, noise(MTU - 4))),
    "long First": (2 * MTU, Packet(Op.READ_FIRST, 1, noise(MTU + 4))),
})
def test_read_data_of_the_wrong_length(qp, size, response):
    fail(qp, Wr.READ, size, [response], "LOC_LEN_ERR")


@table("size, response", {
    "Only where more must follow": (2 * MTU, Packet(Op.READ_ONLY, 1, noise(MTU))),
    "First where none can follow": (MTU, Packet(Op.READ_FIRST, 1, noise(MTU))),
})
def test_read_data_that_ends_in_the_wrong_place(qp, size, response):
    fail(qp, Wr.READ, size, [response], "BAD_RESP_ERR")


@pytest.mark.parametrize("name", [name for name in BAD_KEYS if name != "without the right"])
def test_a_send_with_a_bad_l_key_never_reaches_the_wire(qp, name):
    sent = fail(qp, Wr.SEND, 8, ack(0), "LOC_PROT_ERR", BAD_KEYS[name](qp, None, "lkey"))
    assert [packet.psn for packet in sent] == [0]


@bad_keys
@table("opcode, response", {
    "READ": (Wr.READ, read_response(1, noise(8))), "atomic": (Wr.FETCH_ADD, atomic_ack(1, 5))})
def test_a_response_never_lands_through_a_bad_l_key(qp, opcode, response, bad_key):
    fail(qp, opcode, 8, ack(0) + response, "LOC_PROT_ERR", bad_key(qp, Access.LOCAL_WRITE, "lkey"))


def test_a_key_that_dies_before_the_response(qp):
    request = qp.post_send(Wr.READ, (AT, 8))
    assert qp.receive().opcode == Op.READ
    qp.release(qp.region)
    qp.send(read_response(0, noise(8)))
    qp.expect_sent(request, status="LOC_PROT_ERR")
    qp.expect_failure()


@pytest.mark.parametrize("syndrome", [0x40, 0x5f, 0x65, 0x7f, 0x80, 0xe0], ids=hex)
def test_a_reserved_syndrome_is_no_fault_and_no_ack(qp, syndrome):
    requests = [qp.post_send(Wr.SEND), qp.post_send(Wr.SEND)]
    qp.expect(send(0, b"") + send(1, b""))
    with qp.testbed.counting(rx_malformed=1):
        qp.send(nak(1, syndrome))
    qp.check_nothing_else_happened()
    qp.send(ack(1))
    qp.expect_sent(*requests)
