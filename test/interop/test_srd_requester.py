"""SRD's requester: its packets, what it makes of verdicts, its resends and its source ports."""
import time

import pytest

from cases import AT, table
from device import Flag, State, Wc, Wr
from messages import IMM, noise
from queue_pair import PEER_RKEY, PEER_VA
from srd import (MTU, Srd, Verdict, nanoseconds, read, read_response, send, verdicts, write,
                 write_immediate)

DONE, UNSEEN = Verdict.DONE, Verdict.UNSEEN


@pytest.fixture
def qp(connect):
    return connect(kind=Srd)


def start_write(qp, count):
    request = qp.post_send(Wr.WRITE, (0, count * MTU))
    qp.expect_requests(write(0, PEER_VA, qp.memory.at(0, count * MTU), PEER_RKEY))
    return request


def serve(qp, packets):
    qp.expect_requests(packets, base=packets[0].psn)
    qp.expect_no_completion()
    qp.answer(verdicts(packets[0].psn, *[DONE] * len(packets)))


@pytest.mark.parametrize("imm", [None, IMM], ids=["plain", "immediate"])
def test_device_sends(qp, imm):
    for psn, size in enumerate([0, 1, 62, MTU - 1, MTU]):
        request = qp.post_send(Wr.SEND_IMM if imm else Wr.SEND, (AT, size))
        serve(qp, send(psn, qp.memory.at(AT, size), imm))
        qp.expect_sent(request, opcode=Wc.SEND)


@pytest.mark.parametrize("size", [0, 61, MTU, 3 * MTU + 2])
def test_device_writes(qp, size):
    request = qp.post_send(Wr.WRITE, (AT, size))
    serve(qp, write(0, PEER_VA, qp.memory.at(AT, size), PEER_RKEY))
    qp.expect_sent(request, opcode=Wc.WRITE)


@pytest.mark.parametrize("size", [0, MTU - 4])
def test_a_short_write_carries_its_immediate(qp, size):
    request = qp.post_send(Wr.WRITE_IMM, (AT, size), flags=Flag.SOLICITED)
    packets = write_immediate(0, PEER_VA, size, qp.memory.at(AT, size), IMM, PEER_RKEY)
    packets[0].solicited = True
    serve(qp, packets)
    qp.expect_sent(request, opcode=Wc.WRITE)


@pytest.mark.parametrize("size", [MTU - 3, 2 * MTU + 1])
def test_a_longer_one_sends_it_once_the_data_is_done(qp, size):
    request = qp.post_send(Wr.WRITE_IMM, (AT, size))
    qp.expect_requests(packets := write(0, PEER_VA, qp.memory.at(AT, size), PEER_RKEY))
    for packet in reversed(packets):
        qp.expect_silence()
        qp.answer(verdicts(packet.psn, DONE))
    serve(qp, write_immediate(len(packets), PEER_VA, size, b"", IMM, PEER_RKEY))
    qp.expect_sent(request, opcode=Wc.WRITE)


@pytest.mark.parametrize("size", [0, 61, 3 * MTU + 2])
def test_device_reads_with_the_responses_in_any_order(qp, size):
    request = qp.post_send(Wr.READ, (AT, size))
    qp.expect_requests(read(0, PEER_VA, size, PEER_RKEY))
    for response in reversed(read_response(0, noise(size))):
        qp.expect_no_completion()
        qp.answer([response])
    qp.expect_sent(request, opcode=Wc.READ, byte_len=size)
    qp.memory.expect(AT, noise(size))


@pytest.mark.parametrize("verdict, status", [
    (Verdict.BAD_QP, "REM_INV_RD_REQ_ERR"), (Verdict.BAD_LENGTH, "REM_INV_REQ_ERR"),
    (Verdict.BAD_KEY, "REM_ACCESS_ERR"), (Verdict.FAILED, "REM_OP_ERR"),
    (Verdict.FORGOTTEN, "REM_ABORT_ERR")])
def test_a_verdict_fails_that_request_alone(qp, verdict, status):
    request = qp.post_send(Wr.SEND)
    qp.expect_requests(send(0, b""))
    qp.answer(verdicts(0, verdict))
    qp.expect_sent(request, status=status)
    request = qp.post_send(Wr.SEND)
    serve(qp, send(1, b""))
    qp.expect_sent(request)


def test_a_send_that_finds_no_receive_gets_a_new_psn_until_rnr_retry(connect):
    qp = connect(kind=Srd, rnr_retry=2)
    request = qp.post_send(Wr.SEND, (AT, 8))
    for psn in range(3):
        qp.expect_requests(send(psn, qp.memory.at(AT, 8)), base=psn)
        qp.answer(verdicts(psn, Verdict.NO_RECEIVE))
    qp.expect_sent(request, status="RNR_RETRY_EXC_ERR")


@table("fields", {
    "another session": lambda qp: dict(session=qp.session ^ 1),
    "another QP": lambda qp: dict(source_qp=0x123456),
    "another host": lambda qp: dict(ip=dict(src="192.0.2.9")),
    "not seen": lambda qp: dict(payload=bytes([UNSEEN])),
    "a PSN not yet sent": lambda qp: dict(psn=1),
})
def test_an_answer_to_something_else_completes_nothing(qp, fields):
    request = start_write(qp, 1)
    qp.send(verdicts(0, DONE), **fields(qp))
    qp.expect_no_completion()
    qp.answer(verdicts(0, DONE))
    qp.expect_sent(request)


def test_silence_draws_resends_with_their_attempt_and_age(qp):
    start = time.monotonic_ns()
    request = start_write(qp, 1)
    resends = qp.await_resend(0, 4)
    elapsed = time.monotonic_ns() - start
    assert [each.attempt for each in resends[:4]] == [1, 2, 3, 4]
    ages = [nanoseconds(each.age) for each in resends[:4]]
    # The wait is at least 1 ms, and doubles. The margin is for two clocks, and for rounding.
    assert all(age >= (2**n - 1) * 10**6 for n, age in enumerate(ages, 1))
    assert ages == sorted(ages) and ages[-1] <= elapsed * 1.1
    qp.answer(verdicts(0, DONE))
    qp.expect_sent(request)


def test_only_what_is_missing_is_resent(qp):
    request = start_write(qp, 5)
    qp.answer(verdicts(0, DONE, UNSEEN, DONE, UNSEEN, DONE))
    qp.expect_silence()
    qp.resends.clear()
    for psn in 1, 3:
        qp.await_resend(psn)
    assert {(each.psn, each.offset) for each in qp.resends} == {(1, 0), (3, 2)}
    qp.expect_no_completion()
    qp.answer(verdicts(1, DONE, DONE, DONE, latest=1))
    qp.expect_sent(request)


def test_a_silent_peer_ends_the_request_and_the_next_starts_a_session(connect):
    qp = connect(kind=Srd, timeout=8, retry_cnt=2)
    request = start_write(qp, 1)
    qp.expect_sent(request, status="RETRY_EXC_ERR")
    qp.expect_silence()
    assert len(qp.resends) >= 2
    first, qp.session, qp.originals = qp.session, None, {}
    qp.expect_sent(start_write(qp, 1), status="RETRY_EXC_ERR")
    assert qp.session == (first + 1) % 2**32


def test_a_qp_that_is_reset_starts_a_session(qp):
    start_write(qp, 1)
    qp.modify(State.RESET)
    qp.expect_silence()
    first, qp.session, qp.originals = qp.session, None, {}
    qp.establish()
    request = start_write(qp, 1)
    assert qp.session == (first + 1) % 2**32
    qp.answer(verdicts(0, DONE))
    qp.expect_sent(request)


def test_packets_are_sprayed_over_source_ports(qp):
    request = start_write(qp, 32)
    # 32 random draws from 256 give fewer than 16 values once in 10^14 runs.
    assert len(set(qp.ports.values())) >= 16
    qp.answer(verdicts(0, *[DONE] * 32))
    qp.expect_sent(request)


def test_a_port_that_loses_a_packet_is_left(qp):
    request = start_write(qp, 1)
    ports = {qp.ports[0]}
    for count in range(1, 6):
        qp.await_resend(0, count)
        ports.add(qp.source_port)
    assert len(ports) > 1
    qp.answer(verdicts(0, DONE))
    qp.expect_sent(request)
