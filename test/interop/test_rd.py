"""Reliable Datagram: the RDETH and DETH, one message at a time, and RESYNC after a fault."""
import pytest

import roce
from cases import AT, table
from device import State, Wr
from messages import (MTU, QKEY, ack, atomic_ack, fetch_add, nak, noise, read, read_response,
                      resync, send, write)
from operations import OF_DEVICE, OF_PEER, device_sends, peer_sends, peer_writes, run_all
from queue_pair import PEER_QPN, PEER_RKEY, PEER_VA
from roce import (ACCESS_NAK, BTH, INVALID_NAK, INVALID_RD_NAK, OPERATION_NAK, RNR_NAK,
                  SEQUENCE_NAK)
from services import OWN_QKEY, PEER_EEC, Rd

OTHER_QPN = 0x123456


@pytest.fixture
def qp(connect):
    return connect(kind=Rd)


@pytest.fixture
def other(connect, qp):
    """A second QP on the same context."""
    return connect(kind=Rd, beside=qp)


def peer_resyncs(qp, psn, **layers):
    qp.send(resync(psn), **layers)
    qp.expect(ack(psn))
    return psn + 1


def device_resyncs(qp, psn):
    qp.expect(resync(psn))
    qp.expect_silence()
    qp.send(ack(psn))
    return psn + 1


def test_the_responder_serves_every_operation(qp):
    psn = run_all(qp, OF_PEER)
    qp.send(write(psn, 0, b""))
    qp.expect(ack(psn), msn=len(OF_PEER) + 1)


def test_the_requester_asks_for_every_operation(qp):
    run_all(qp, OF_DEVICE)


def test_the_qps_of_a_context_share_its_psns(qp, other):
    for psn, each in enumerate([qp, other, other, qp]):
        peer_sends(each, psn)
        device_sends(each, psn)


def test_a_response_goes_to_the_qp_that_asked(qp):
    receive = qp.post_recv()
    qp.send(send(0, b""), source_qp=0xff000000 | OTHER_QPN, eec=0xff000000 | qp.eec_num)
    packet, layers = roce.decode(qp.testbed.receive())
    assert (packet.is_ack(), packet.eec, layers[BTH].dqpn) == (True, PEER_EEC, OTHER_QPN)
    qp.expect_received(receive, src_qp=OTHER_QPN, eec_num=qp.eec_num)


def test_each_request_names_its_qp_and_q_key(qp):
    for psn, (qpn, asked, sent) in enumerate([(OTHER_QPN, 7, 7), (PEER_QPN, 2**31, OWN_QKEY)]):
        request = qp.post_send(Wr.SEND, remote_qpn=qpn, qkey=asked)
        packet, layers = roce.decode(qp.testbed.receive())
        assert (layers[BTH].dqpn, packet.qkey, packet.source_qp) == (qpn, sent, qp.qp_num)
        qp.send(ack(psn))
        qp.expect_sent(request)


def test_qps_take_turns_with_one_message_in_flight(qp, other):
    requests = {}
    for each in qp, other:
        requests[each] = [each.post_send(Wr.SEND) for _ in range(3)]
        each.testbed.settle()
    for psn, each in enumerate([qp, other] * 3):
        each.expect(send(psn, b""))
        each.expect_silence()
        each.send(ack(psn))
        each.expect_sent(requests[each].pop(0))


@table("fault", {
    "Q_Key": lambda qp, connect: dict(qkey=QKEY),
    "no such QP": lambda qp, connect: dict(bth=dict(dqpn=0x3fff0)),
    "an RC QP": lambda qp, connect: dict(bth=dict(dqpn=connect().qp_num)),
    "a context's number": lambda qp, connect: dict(bth=dict(dqpn=qp.eec_num)),
    "not ready": lambda qp, connect: dict(
        bth=dict(dqpn=connect(State.INIT, kind=Rd, beside=qp).qp_num)),
    "another domain": lambda qp, connect: dict(bth=dict(dqpn=connect(kind=Rd).qp_num)),
})
def test_an_invalid_rd_request_leaves_the_context_working(qp, connect, fault):
    fields = fault(qp, connect)
    qp.send(write(0, AT, noise(8)), **fields)
    qp.expect(nak(0, INVALID_RD_NAK))
    peer_writes(qp, peer_resyncs(qp, 1, **fields), size=0)


@table("refused, syndrome", {
    "no receive": (send(0, noise(8)), RNR_NAK | 12),
    "R_Key": (write(0, AT, noise(8), rkey=0), ACCESS_NAK),
    "misaligned": (fetch_add(0, AT + 1, 1), INVALID_NAK),
    "out of place": (send(-1, noise(MTU + 1))[1:], INVALID_NAK),
})
def test_a_nak_is_repeated_until_resync(qp, refused, syndrome):
    for request in refused, write(0, 0, noise(8)), write(1, 0, noise(8)):
        qp.send(request)
        qp.expect(nak(0, syndrome))
    peer_sends(qp, peer_resyncs(qp, 1))


@pytest.mark.parametrize("syndrome", [ACCESS_NAK, INVALID_RD_NAK], ids=["its key", "its QP"])
def test_a_repeated_read_that_has_lost_something_draws_one_nak(qp, other, syndrome):
    region = qp.register()
    request = read(0, AT, 8, region["rkey"])
    qp.send(request)
    qp.expect(read_response(0, qp.memory.at(AT, 8)))
    if syndrome == ACCESS_NAK:
        qp.release(region)
    else:
        qp.modify(State.RESET)
        qp.state = State.RESET
    qp.send(request)
    qp.expect(nak(0, syndrome))
    peer_sends(other, 1)


def test_a_send_beyond_its_receive_fails_only_that_receive(qp):
    receive = qp.post_recv((AT, 7))
    qp.send(send(0, noise(8)))
    qp.expect(nak(0, INVALID_NAK))
    qp.expect_received(receive, status="LOC_LEN_ERR")
    peer_sends(qp, peer_resyncs(qp, 1))


def test_a_receive_with_a_bad_l_key_fails_only_its_qp(qp, other):
    receive = qp.post_recv((AT, 8), lkey=0)
    qp.send(send(0, noise(8)))
    qp.expect(nak(0, OPERATION_NAK))
    qp.expect_received(receive, status="LOC_PROT_ERR")
    qp.expect_failure()
    peer_sends(other, peer_resyncs(qp, 1))


def test_resync_drops_a_partial_message(qp):
    receive = qp.post_recv((2 * AT, 3 * MTU))
    first, *_ = send(0, noise(3 * MTU))
    qp.send([first])
    psn = peer_resyncs(qp, 3)
    qp.expect_received(receive, status="REM_ABORT_ERR")
    qp.memory.expect(2 * AT, first.payload)
    peer_sends(qp, psn)


def test_a_repeated_resync_harms_no_later_message(qp):
    peer_resyncs(qp, 0)
    first, last = write(1, AT, noise(MTU + 8))
    qp.send([first] + resync(0))
    assert qp.receive().is_ack()
    qp.send([last])
    qp.expect(ack(2))
    qp.memory.expect(AT, noise(MTU + 8))


def test_resync_may_jump_half_of_the_psns(qp):
    qp.send(resync(2**23))
    assert qp.receive().psn == -2**23
    peer_writes(qp, 1 - 2**23)


def test_the_context_keeps_the_sequence(qp):
    original = qp.memory.integer_at(0)
    for _ in range(2):
        qp.send(fetch_add(0, 0, 1))
        qp.expect(atomic_ack(0, original))
    qp.memory.expect_integer(0, original + 1)
    qp.send(write(2, AT, noise(8)))
    qp.expect(nak(1, SEQUENCE_NAK))
    peer_writes(qp, 1)


@table("fields, counter", {
    "no such context": (lambda qp: dict(eec=0x3fff0), "rx_unknown_qp"),
    "another source": (lambda qp: dict(ip=dict(src="192.0.2.9")), "rx_wrong_source"),
    "another partition": (lambda qp: dict(bth=dict(pkey=0x8001)), "rx_bad_pkey"),
    "no DETH": (lambda qp: dict(body=qp.eec_num.to_bytes(4, "big")), "rx_malformed"),
})
def test_a_packet_that_is_not_of_the_connection_is_dropped(qp, fields, counter):
    with qp.testbed.counting(**{counter: 1}):
        qp.send(send(0, b""), **fields(qp))
    peer_sends(qp, 0)


@pytest.mark.parametrize("syndrome, status", [
    (INVALID_NAK, "REM_INV_REQ_ERR"), (ACCESS_NAK, "REM_ACCESS_ERR"), (OPERATION_NAK, "REM_OP_ERR"),
    (INVALID_RD_NAK, "REM_INV_RD_REQ_ERR")])
def test_a_nak_fails_one_qp_and_draws_resync(qp, other, syndrome, status):
    request, later = qp.post_send(Wr.SEND, (AT, 3 * MTU)), qp.post_send(Wr.SEND)
    qp.expect(send(0, qp.memory.at(AT, 3 * MTU)))
    qp.send(nak(1, syndrome))
    psn = device_resyncs(qp, 3)
    qp.expect_sent(request, status=status)
    qp.expect_sent(later, status="WR_FLUSH_ERR")
    qp.state = State.SQE
    device_sends(other, psn)
    peer_sends(qp, 0)


def test_resync_comes_after_the_responses_that_a_read_expected(qp):
    request = qp.post_send(Wr.READ, (AT, 5 * MTU))
    qp.expect(read(0, PEER_VA, 5 * MTU, PEER_RKEY))
    qp.send(nak(0, ACCESS_NAK))
    device_resyncs(qp, 5)
    qp.expect_sent(request, status="REM_ACCESS_ERR")
    qp.state = State.SQE


def test_after_an_rnr_nak_others_go_first_and_the_message_gets_new_psns(qp, other):
    request = qp.post_send(Wr.SEND, (AT, MTU + 1))
    qp.expect(send(0, qp.memory.at(AT, MTU + 1)))
    overtaking = other.post_send(Wr.SEND)
    qp.expect_silence()
    qp.send(nak(0, RNR_NAK | 12))
    device_resyncs(qp, 2)
    other.expect(send(3, b""))
    other.send(ack(3))
    other.expect_sent(overtaking)
    qp.expect(send(4, qp.memory.at(AT, MTU + 1)))
    qp.send(ack(5))
    qp.expect_sent(request)


def test_a_sequence_nak_draws_a_resend_and_no_resync(qp):
    request = qp.post_send(Wr.SEND, (AT, 3 * MTU))
    qp.expect(packets := send(0, qp.memory.at(AT, 3 * MTU)))
    qp.send(nak(1, SEQUENCE_NAK))
    qp.expect(packets[1:])
    qp.send(ack(2))
    qp.expect_sent(request)


def test_a_message_whose_qp_fails_is_followed_by_resync(qp, other):
    request = qp.post_send(Wr.SEND, (AT, 2 * MTU))
    qp.expect(send(0, qp.memory.at(AT, 2 * MTU)))
    qp.modify(State.ERR)
    qp.state = State.ERR
    qp.expect_sent(request, status="WR_FLUSH_ERR")
    device_sends(other, device_resyncs(qp, 2))


def test_silence_fails_the_context(connect):
    qp = connect(kind=Rd, timeout=8, retry_cnt=2)
    request = qp.post_send(Wr.SEND)
    qp.expect(send(0, b"") * 3)
    qp.expect_sent(request, status="RETRY_EXC_ERR")
    qp.testbed.settle()
    qp.expect_events("EEC_FATAL")
    qp.state, qp.context_state = State.SQE, State.ERR


def test_a_response_of_the_wrong_kind_fails_the_context(qp):
    request = qp.post_send(Wr.FETCH_ADD, (AT, 8))
    qp.expect(fetch_add(0, PEER_VA, 0, PEER_RKEY))
    qp.send(read_response(0, noise(8)))
    qp.expect_sent(request, status="BAD_RESP_ERR")
    qp.testbed.settle()
    qp.expect_events("EEC_FATAL")
    qp.state, qp.context_state = State.SQE, State.ERR
