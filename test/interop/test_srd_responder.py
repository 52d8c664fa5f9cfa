"""SRD's responder: packets in any order, a verdict on each, and no message delivered twice."""
import pytest

from cases import AT, table
from device import State, Wc
from messages import IMM, QKEY, noise
from roce import IP_AT, UDP_AT, Op, Packet
from srd import (AGES_AGO, GRH, MTU, SESSION, Srd, Verdict, read, read_response, send, verdicts,
                 write, write_immediate)


@pytest.fixture
def qp(connect):
    return connect(kind=Srd)


def deliver(qp, psn, size=8, imm=None, **fields):
    data, receive = noise(size, psn), qp.post_recv((AT, GRH + size))
    assert qp.ask(send(psn, data, imm), **fields) == Verdict.DONE
    qp.memory.expect(AT, bytes(20) + qp.testbed.sent[-1][IP_AT:UDP_AT] + data)
    qp.expect_received(receive, opcode=Wc.RECV, byte_len=GRH + size, imm=imm, **qp.receive_fields)
    qp.memory.check()


def test_the_first_acknowledge_of_a_session(qp):
    qp.send(write(0, 0, b""))
    qp.expect(verdicts(0, Verdict.DONE))


@pytest.mark.parametrize("imm", [None, IMM], ids=["plain", "immediate"])
def test_peer_sends(qp, imm):
    for psn, size in enumerate([0, 1, 62, MTU - 1, MTU]):
        deliver(qp, psn, size, imm)


def test_the_packets_of_a_write_land_in_any_order(qp):
    packets = write(0, AT + 1, noise(3 * MTU + 5))
    for i in 3, 1, 0, 2:
        assert qp.ask([packets[i]], port=0xc000 + i) == Verdict.DONE
        qp.memory.expect(packets[i].va, packets[i].payload)
        qp.memory.check()


@table("length, data", {"empty": (0, b""), "whole": (MTU - 4, noise(MTU - 4)),
                        "after its data": (5000, b"")})
def test_peer_writes_with_immediate(qp, length, data):
    receive = qp.post_recv()
    assert qp.ask(write_immediate(0, AT, length, data, IMM)) == Verdict.DONE
    qp.expect_received(receive, opcode=Wc.RECV_WRITE_IMM, byte_len=length, imm=IMM,
                       src_qp=qp.receive_fields["src_qp"])
    qp.memory.expect(AT, data)


@pytest.mark.parametrize("size", [0, 61, MTU])
def test_peer_reads_and_a_repeat_reads_again(qp, size):
    for attempt in range(2):
        qp.memory.store(AT, noise(MTU, attempt))
        qp.send(read(0, AT, size), attempt=attempt, age=attempt, udp=dict(sport=0xc0f0 + attempt))
        qp.expect(read_response(0, qp.memory.at(AT, size)), attempt=attempt)
        assert qp.source_port == 0xc0f0 + attempt


def test_an_acknowledge_shows_the_gaps(qp):
    qp.send_at_once(write(0, 0, b"") + send(2, b"") + write(5, 0, noise(8), rkey=0)
                    + write(3, 0, b""))
    told = {}
    for packet in qp.drain():
        told |= dict(enumerate(packet.payload, packet.psn - packet.offset))
    assert packet.psn == 3
    assert {psn: verdict for psn, verdict in told.items() if verdict} == {
        0: Verdict.DONE, 2: Verdict.NO_RECEIVE, 3: Verdict.DONE, 5: Verdict.BAD_KEY}


def test_a_repeat_is_answered_and_not_executed(qp):
    deliver(qp, 0)
    qp.post_recv((0, 100))
    for attempt, age in (0, 0), (1, 1), (255, AGES_AGO):
        assert qp.ask(send(0, noise(8)), attempt=attempt, age=age) == Verdict.DONE


@pytest.mark.parametrize("imm", [None, IMM], ids=["plain", "immediate"])
def test_a_repeated_write_does_not_land_again(qp, imm):
    request = write_immediate(0, AT, 8, noise(8), imm) if imm else write(0, AT, noise(8))
    receive, _ = qp.post_recv(), qp.post_recv()
    assert qp.ask(request) == Verdict.DONE
    if imm:
        qp.expect_received(receive)
    qp.memory.store(AT, noise(8, "the owner's"))
    assert qp.ask(request, attempt=1) == Verdict.DONE
    qp.memory.check()


def test_a_verdict_never_changes(qp):
    assert qp.ask(send(0, noise(8))) == Verdict.NO_RECEIVE
    receive = qp.post_recv((0, 100))
    assert qp.ask(send(0, noise(8)), attempt=1, age=1) == Verdict.NO_RECEIVE
    qp.expect_no_completion()
    assert qp.ask(write_immediate(1, 0, 0, b"", IMM)) == Verdict.DONE
    qp.expect_received(receive)


@table("refused, fields, verdict", {
    "Q_Key": (write(0, AT, noise(8)), dict(qkey=QKEY), Verdict.BAD_QP),
    "no such QP": (send(0, b""), dict(bth=dict(dqpn=0x3fff0)), Verdict.BAD_QP),
    "beyond the receive": (send(0, noise(9)), {}, Verdict.BAD_LENGTH),
    "beyond the RETH": (write(0, AT, noise(8)), dict(length=7), Verdict.BAD_LENGTH),
    "WRITE beyond the MTU": ([Packet(Op.WRITE_ONLY, 0, noise(MTU + 4), length=MTU + 4)], {},
                             Verdict.BAD_LENGTH),
    "READ beyond the MTU": (read(0, AT, 8), dict(length=MTU + 1), Verdict.BAD_LENGTH),
    "WRITE's R_Key": (write(0, AT, noise(8), rkey=0), {}, Verdict.BAD_KEY),
    "READ's R_Key": (read(0, AT, 8, rkey=0), {}, Verdict.BAD_KEY),
    "the rest of a WRITE": (write(0, AT, noise(32 * MTU))[:1], {}, Verdict.BAD_KEY),
    "older than the QP": (send(0, noise(8)), dict(attempt=1, age=AGES_AGO), Verdict.FORGOTTEN),
    "an old WRITE": (write(0, AT, noise(8)), dict(attempt=1, age=31 << 11 | 1), Verdict.FORGOTTEN),
})
def test_a_refusal_touches_nothing_and_the_qp_goes_on(qp, refused, fields, verdict):
    receive = qp.post_recv((AT, GRH + 8))
    assert qp.ask(refused, **fields) == verdict
    qp.check_nothing_else_happened()
    assert qp.ask(write_immediate(1, 0, 0, b"", IMM)) == Verdict.DONE
    qp.expect_received(receive)


def test_another_partition_is_refused_under_its_own_p_key(qp):
    qp.pkey = 0x8001
    assert qp.ask(write(0, AT, noise(8))) == Verdict.BAD_QP


@table("make", {"RC": lambda connect: connect(),
                "not ready": lambda connect: connect(State.INIT, kind=Srd)})
def test_a_qp_that_cannot_take_it_is_named_in_the_verdict(qp, connect, make):
    assert qp.ask(send(0, b""), bth=dict(dqpn=make(connect).qp_num)) == Verdict.BAD_QP


def test_a_receive_with_a_bad_l_key_fails_the_qp(qp):
    receive = qp.post_recv((AT, 100), lkey=0)
    assert qp.ask(send(0, noise(8))) == Verdict.FAILED
    qp.expect_received(receive, status="LOC_PROT_ERR")
    qp.expect_failure()


def test_a_resend_younger_than_the_qp_is_served(qp):
    deliver(qp, 0, attempt=3, age=1000)


def test_an_old_read_is_served(qp):
    qp.send(read(0, AT, 8), attempt=1, age=AGES_AGO)
    qp.expect(read_response(0, qp.memory.at(AT, 8)), attempt=1)


def test_a_new_session_reuses_psns_and_leaves_the_old_one_alone(qp):
    deliver(qp, 0)
    deliver(qp, 0, size=9, session=SESSION + 1)
    qp.post_recv((0, 100))
    assert qp.ask(send(0, noise(8)), attempt=1, age=1) == Verdict.DONE


def test_the_window_follows_the_base(qp):
    deliver(qp, 0)
    deliver(qp, 255)
    deliver(qp, 256, offset=255)
    qp.post_recv((0, 100))
    assert qp.ask(send(255, noise(8)), attempt=1, age=1, offset=0) == Verdict.DONE
    qp.send(send(0, noise(8)) + send(254, noise(8)))
    qp.expect_silence()
    qp.expect_no_completion()


def test_a_packet_without_its_deth_is_dropped(qp):
    with qp.testbed.counting(rx_malformed=1):
        qp.send(send(0, b""), body=bytes(12))
