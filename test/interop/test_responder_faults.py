"""Requests that end a connection: the NAK, the completions or event, and not a byte written."""
import errno
from dataclasses import replace

import pytest

from cases import AT, BAD_KEYS, bad_keys, table
from device import ALL_ACCESS, Access, Wr
from messages import (IMM, MTU, ack, atomic_write, compare_swap, fetch_add, flush, nak, noise, read,
                      read_response, send, write)
from roce import (ACCESS_NAK, GLOBAL, INVALID_NAK, OPERATION_NAK, PERSISTENT, WHOLE_REGION, Op,
                  Packet)

RECEIVE_AT = 8192
FULL, SHORT, LONG = noise(MTU), noise(MTU - 4), noise(MTU + 4)
FLUSHED, INVALID = "WR_FLUSH_ERR", "REM_INV_REQ_ERR"
REQUEST_EVENT, ACCESS_EVENT = "QP_REQ_ERR", "QP_ACCESS_ERR"


def packet(opcode, payload=b"", length=None):
    return Packet(opcode, 0, payload, va=AT, imm=IMM, feth=GLOBAL,
                  length=len(payload) if length is None else length)


def refuse(qp, packets, syndrome, status=FLUSHED, room=4096, event=ACCESS_EVENT):
    """The last packet draws the NAK, the receive ends with status, and all else is flushed.

    The event is raised only if no receive reports the fault.
    """
    receive, spare = qp.post_recv((RECEIVE_AT, room)), qp.post_recv((0, 8))
    request = qp.post_send(Wr.SEND)
    qp.expect(send(0, b""))
    last = len(packets) - 1
    with qp.testbed.counting(qp_errors=1):
        qp.send([replace(each, psn=psn) for psn, each in enumerate(packets)])
        qp.expect(nak(last, syndrome), msn=0)
    qp.expect_received(receive, status=status)
    qp.expect_received(spare, status=FLUSHED)
    qp.expect_sent(request, status=FLUSHED)
    qp.expect_failure(*[event] if status == FLUSHED else [])
    with qp.testbed.counting(rx_wrong_state=1):
        qp.send(write(last, 0, b"too late"))
    if last:
        qp.memory.expect(RECEIVE_AT if packets[0].opcode == Op.SEND_FIRST else AT,
                         b"".join(each.payload for each in packets[:-1]))


SEND_FIRST, WRITE_FIRST = packet(Op.SEND_FIRST, FULL), packet(Op.WRITE_FIRST, FULL, 2 * MTU + 8)
WRITE_MIDDLE = packet(Op.WRITE_MIDDLE, FULL)


@table("packets, status", {
    "SEND Middle alone": ([packet(Op.SEND_MIDDLE, FULL)], FLUSHED),
    "SEND Last alone": ([packet(Op.SEND_LAST, SHORT)], FLUSHED),
    "SEND Last with immediate alone": ([packet(Op.SEND_LAST_IMM, SHORT)], FLUSHED),
    "WRITE Middle alone": ([WRITE_MIDDLE], FLUSHED),
    "WRITE Last alone": ([packet(Op.WRITE_LAST, SHORT)], FLUSHED),
    "SEND First twice": ([SEND_FIRST, SEND_FIRST], INVALID),
    "SEND Only in a SEND": ([SEND_FIRST, packet(Op.SEND_ONLY, SHORT)], INVALID),
    "WRITE Middle in a SEND": ([SEND_FIRST, WRITE_MIDDLE], INVALID),
    "READ in a SEND": ([SEND_FIRST, packet(Op.READ, length=8)], INVALID),
    "WRITE First twice": ([WRITE_FIRST, WRITE_FIRST], FLUSHED),
    "SEND Last in a WRITE": ([WRITE_FIRST, packet(Op.SEND_LAST, SHORT)], FLUSHED),
    "atomic in a WRITE": ([WRITE_FIRST, *fetch_add(0, 0, 1)], FLUSHED),
    "SEND Last with invalidate alone": ([packet(Op.SEND_LAST_INV, SHORT)], FLUSHED),
    "ATOMIC WRITE in a WRITE": ([WRITE_FIRST, *atomic_write(0, 0, noise(8))], FLUSHED),
    "FLUSH in a SEND": ([SEND_FIRST, *flush(0, 0, 8)], INVALID),
})
def test_an_opcode_out_of_sequence(qp, packets, status):
    refuse(qp, packets, INVALID_NAK, status, event=REQUEST_EVENT)


@pytest.mark.parametrize("opcode", sorted(set(range(0x20)) - set(Op) | {Op.RESYNC.value}), ids=hex)
def test_a_reserved_opcode(qp, opcode):
    refuse(qp, [packet(opcode, bytes(24))], INVALID_NAK, event=REQUEST_EVENT)


# The right that each needs, and its packet for eight bytes at an address.
OPERATIONS = {
    "WRITE": (Access.REMOTE_WRITE, lambda va, rkey: write(0, va, noise(8), rkey=rkey)),
    "WRITE with immediate": (Access.REMOTE_WRITE,
                             lambda va, rkey: write(0, va, noise(8), IMM, rkey=rkey)),
    "READ": (Access.REMOTE_READ, lambda va, rkey: read(0, va, 8, rkey)),
    "fetch-and-add": (Access.REMOTE_ATOMIC, lambda va, rkey: fetch_add(0, va, 1, rkey)),
    "compare-and-swap": (Access.REMOTE_ATOMIC, lambda va, rkey: compare_swap(0, va, 0, 1, rkey)),
    "ATOMIC WRITE": (Access.REMOTE_WRITE, lambda va, rkey: atomic_write(0, va, noise(8), rkey)),
    "FLUSH": (Access.FLUSH_GLOBAL, lambda va, rkey: flush(0, va, 8, rkey)),
}


@pytest.mark.parametrize("name", [name for name in OPERATIONS if "immediate" not in name])
def test_an_operation_that_the_qp_does_not_allow(connect, name):
    right, request = OPERATIONS[name]
    qp = connect(access=ALL_ACCESS & ~Access.LOCAL_WRITE & ~right)
    refuse(qp, request(AT, None), INVALID_NAK, event=REQUEST_EVENT)


@pytest.mark.parametrize("placement", [PERSISTENT, GLOBAL | PERSISTENT])
def test_a_flush_to_persistence_which_the_qp_does_not_allow(qp, placement):
    refuse(qp, flush(0, AT, 8, feth=placement), INVALID_NAK, event=REQUEST_EVENT)


@pytest.mark.parametrize("name", ["zero", "deregistered", "another PD", "without the right"])
def test_a_flush_of_a_whole_region_needs_its_key_even_with_no_length(qp, name):
    rkey = BAD_KEYS[name](qp, Access.FLUSH_GLOBAL, "rkey")
    refuse(qp, flush(0, AT, 0, rkey, GLOBAL | WHOLE_REGION), ACCESS_NAK)


@pytest.mark.parametrize("name", ["READ", "fetch-and-add", "ATOMIC WRITE", "FLUSH"])
def test_no_room_for_any_read_or_atomic(connect, name):
    refuse(connect(max_dest_rd_atomic=0), OPERATIONS[name][1](AT, None), INVALID_NAK)


def test_one_read_too_many(connect):
    qp = connect(max_dest_rd_atomic=2)
    qp.send_at_once(read(0, 0, 100 * MTU) + read(100, 0, 8) + read(101, 0, 8))
    qp.expect(read_response(0, qp.memory.at(0, 100 * MTU)) + read_response(100, qp.memory.at(0, 8))
              + nak(101, INVALID_NAK))
    qp.expect_failure(ACCESS_EVENT)


@pytest.mark.parametrize("name", ["fetch-and-add", "compare-and-swap", "ATOMIC WRITE"])
@pytest.mark.parametrize("offset", [1, 4])
def test_a_misaligned_atomic(qp, name, offset):
    refuse(qp, OPERATIONS[name][1](AT + offset, None), INVALID_NAK)


@pytest.mark.parametrize("name", OPERATIONS)
@bad_keys
def test_a_bad_r_key(qp, name, bad_key):
    right, request = OPERATIONS[name]
    refuse(qp, request(AT, bad_key(qp, right, "rkey")), ACCESS_NAK,
           "LOC_ACCESS_ERR" if "immediate" in name else FLUSHED)


@pytest.mark.parametrize("name", OPERATIONS)
def test_a_region_that_just_fits_is_no_fault(qp, name):
    right, request = OPERATIONS[name]
    receive = qp.post_recv()
    qp.memory.store(AT, bytes(8))
    qp.send(request(AT, qp.register(AT, 8, Access.LOCAL_WRITE | right)["rkey"]))
    assert qp.receive().syndrome < 0x20
    if right == Access.REMOTE_WRITE:
        qp.memory.expect(AT, noise(8))
    if right == Access.REMOTE_ATOMIC:
        qp.memory.expect_integer(AT, 1)
    if "immediate" in name:
        qp.expect_received(receive)


@pytest.mark.parametrize("name", ["WRITE", "READ", "fetch-and-add", "ATOMIC WRITE", "FLUSH"])
def test_a_range_that_wraps_to_address_zero(qp, name):
    refuse(qp, OPERATIONS[name][1](-8 - qp.memory.addr, None), ACCESS_NAK)


@pytest.mark.parametrize("first", [WRITE_FIRST, packet(Op.READ, length=2 * MTU + 8)], ids=str)
def test_the_whole_range_is_checked_at_the_first_packet(qp, first):
    refuse(qp, [replace(first, rkey=qp.register(AT, 2 * MTU + 7)["rkey"])], ACCESS_NAK)


def test_a_key_that_dies_in_mid_write(qp):
    first, *rest = write(0, AT, noise(2 * MTU))
    qp.send([replace(first, ack_req=True)])
    qp.expect(ack(0))
    qp.release(qp.region)
    qp.send(rest)
    qp.expect(nak(1, ACCESS_NAK))
    qp.expect_failure(ACCESS_EVENT)
    qp.memory.expect(AT, first.payload)


def test_an_empty_request_needs_no_key(qp):
    qp.send(write(0, -1, b"", rkey=0))
    qp.expect(ack(0))
    qp.send(read(1, -1, 0, rkey=0))
    qp.expect(read_response(1, b""))


@table("packets, status", {
    "short SEND First": ([packet(Op.SEND_FIRST, SHORT)], INVALID),
    "long SEND First": ([packet(Op.SEND_FIRST, LONG)], INVALID),
    "padded SEND First": ([packet(Op.SEND_FIRST, FULL[1:])], INVALID),
    "long SEND Only": ([packet(Op.SEND_ONLY, FULL + b"!")], INVALID),
    "short SEND Middle": ([SEND_FIRST, packet(Op.SEND_MIDDLE, SHORT)], INVALID),
    "empty SEND Last": ([SEND_FIRST, packet(Op.SEND_LAST)], INVALID),
    "long SEND Last": ([SEND_FIRST, packet(Op.SEND_LAST, LONG)], INVALID),
    "short WRITE First": ([packet(Op.WRITE_FIRST, SHORT, 2 * MTU)], FLUSHED),
    "WRITE First beyond its RETH": ([packet(Op.WRITE_FIRST, FULL, 8)], FLUSHED),
    "WRITE First with nothing to follow": ([packet(Op.WRITE_FIRST, FULL)], FLUSHED),
    "long WRITE Only": ([packet(Op.WRITE_ONLY, LONG)], FLUSHED),
    "WRITE Only beyond its RETH": ([packet(Op.WRITE_ONLY, noise(9), 8)], FLUSHED),
    "WRITE Only with an empty RETH": ([packet(Op.WRITE_ONLY, noise(8), 0)], FLUSHED),
    "WRITE Only short of its RETH": ([packet(Op.WRITE_ONLY, noise(7), 8)], FLUSHED),
    "WRITE with immediate beyond its RETH": ([packet(Op.WRITE_ONLY_IMM, noise(9), 8)], INVALID),
    "short WRITE Middle": ([WRITE_FIRST, packet(Op.WRITE_MIDDLE, SHORT)], FLUSHED),
    "WRITE Middle beyond the RETH": ([WRITE_FIRST, WRITE_MIDDLE, WRITE_MIDDLE], FLUSHED),
    "early WRITE Last": ([WRITE_FIRST, packet(Op.WRITE_LAST, FULL)], FLUSHED),
    "WRITE Last beyond the RETH": (
        [WRITE_FIRST, WRITE_MIDDLE, packet(Op.WRITE_LAST, noise(9))], FLUSHED),
    "READ with a payload": ([packet(Op.READ, noise(8))], FLUSHED),
    "atomic with a payload": ([packet(Op.FETCH_ADD, noise(8))], FLUSHED),
    "empty ATOMIC WRITE": ([packet(Op.ATOMIC_WRITE)], FLUSHED),
    "padded ATOMIC WRITE": ([packet(Op.ATOMIC_WRITE, noise(7), 8)], FLUSHED),
    "long ATOMIC WRITE": ([packet(Op.ATOMIC_WRITE, noise(16))], FLUSHED),
    "ATOMIC WRITE beyond its RETH": ([packet(Op.ATOMIC_WRITE, noise(8), 4)], FLUSHED),
    "ATOMIC WRITE with an empty RETH": ([packet(Op.ATOMIC_WRITE, noise(8), 0)], FLUSHED),
    "ATOMIC WRITE short of its RETH": ([packet(Op.ATOMIC_WRITE, noise(8), 16)], FLUSHED),
    "FLUSH with a payload": ([packet(Op.FLUSH, noise(8))], FLUSHED),
})
def test_a_wrong_length(qp, packets, status):
    refuse(qp, packets, INVALID_NAK, status)


@pytest.mark.parametrize("length", [2**31 + 1, 2**32 - 1], ids=hex)
@pytest.mark.parametrize("opcode, payload", [(Op.WRITE_FIRST, FULL), (Op.READ, b"")],
                         ids=["WRITE", "READ"])
def test_a_message_beyond_the_limit_fails_the_range_check_first(qp, opcode, payload, length):
    refuse(qp, [packet(opcode, payload, length)], ACCESS_NAK)


@pytest.mark.parametrize("size, room", [(1, 0), (101, 100), (2 * MTU + 9, 2 * MTU + 8)])
def test_a_send_longer_than_its_buffer(qp, size, room):
    refuse(qp, send(0, noise(size)), INVALID_NAK, "LOC_LEN_ERR", room=room)


@bad_keys
def test_a_receive_with_a_bad_l_key(qp, bad_key):
    receive = qp.post_recv((AT, 8), lkey=bad_key(qp, Access.LOCAL_WRITE, "lkey"))
    spare = qp.post_recv((0, 8))
    qp.send(send(0, noise(8)))
    qp.expect(nak(0, OPERATION_NAK))
    qp.expect_received(receive, status="LOC_PROT_ERR")
    qp.expect_received(spare, status=FLUSHED)
    qp.expect_failure()


def test_earlier_requests_finish_before_the_nak_and_later_ones_never_start(qp):
    receive = qp.post_recv((RECEIVE_AT, 8))
    qp.send_at_once(send(0, noise(8)) + read(1, 0, 3 * MTU) + write(4, AT, noise(8), rkey=0)
                    + write(5, AT, noise(8)) + write(4, AT, noise(8)))
    qp.expect(read_response(1, qp.memory.at(0, 3 * MTU)) + nak(4, ACCESS_NAK), msn=2)
    qp.expect_received(receive)
    qp.expect_failure(ACCESS_EVENT)
    qp.memory.expect(RECEIVE_AT, noise(8))


def test_a_full_cq_fails_the_qp_without_a_nak(connect):
    qp = connect(recv_cqe=4)
    receives = [qp.post_recv() for _ in range(5)]
    qp.send([each for psn in range(5) for each in send(psn, b"")])
    assert all(response.is_ack() for response in qp.drain())
    qp.expect_failure("CQ_ERR", "QP_FATAL")
    qp.expect_received(*receives[:4])
    with pytest.raises(OSError) as failure:
        qp.poll(qp.recv_cq)
    assert failure.value.errno == errno.EOVERFLOW
    qp.overflowed = True
