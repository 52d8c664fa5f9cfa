"""Unreliable Datagram: the DETH, Q_Keys, and the header area that starts each receive."""
import errno

import pytest

import roce
from cases import AT, table
from device import QpType, Wc, Wr
from messages import IMM, QKEY, datagram, noise
from queue_pair import PEER_QPN
from roce import BTH, IP, IP_AT, UDP_AT, Op, Packet

sizes = pytest.mark.parametrize("size", [0, 1, 62, 1023, 1024])
immediates = pytest.mark.parametrize("imm", [None, IMM], ids=["plain", "immediate"])
GRH = 40
OTHER_IP, OTHER_MAC, OTHER_QPN = "192.0.2.4", "02:00:00:00:00:04", 0x123456


@pytest.fixture
def qp(connect):
    return connect(qp_type=QpType.UD)


def arrive(qp, data, psn=0, source_qp=PEER_QPN, imm=None, qkey=QKEY, **layers):
    """Send a datagram, and return what a receive should then hold."""
    qp.send(datagram(psn, data, source_qp, imm, qkey), **layers)
    return bytes(20) + qp.testbed.sent[-1][IP_AT:UDP_AT] + data


def expect_delivery(qp, receive, size=8, **fields):
    qp.memory.expect(AT, arrive(qp, noise(size, "next"), **fields))
    qp.expect_received(receive, byte_len=GRH + size, grh=True, src_qp=PEER_QPN)


@sizes
@immediates
def test_peer_sends(qp, size, imm):
    receive = qp.post_recv((AT + 1, GRH + size))
    qp.memory.expect(AT + 1, arrive(qp, noise(size), imm=imm))
    qp.expect_received(receive, opcode=Wc.RECV, byte_len=GRH + size, imm=imm, grh=True,
                       src_qp=PEER_QPN)


@sizes
@immediates
def test_device_sends(qp, size, imm):
    qp.expect_sent(qp.post_send(Wr.SEND_IMM if imm else Wr.SEND, (AT, size)), opcode=Wc.SEND)
    qp.expect(datagram(0, qp.memory.at(AT, size), qp.qp_num, imm))


def test_a_send_beyond_the_mtu_is_refused(qp):
    with pytest.raises(OSError) as failure:
        qp.post_send(Wr.SEND, (AT, 1025))
    assert failure.value.errno == errno.EINVAL


def test_the_header_area_keeps_even_what_the_icrc_leaves_out(qp):
    expect_delivery(qp, qp.post_recv((AT, 100)), ip=dict(tos=0xb9, ttl=3, id=0xbeef))


@table("pieces", {
    "header apart": [(0, GRH), (AT, 100)],
    "header in pieces": [(9001, 7), (7000, 22), (100, 0), (AT, 111)],
})
def test_a_receive_is_scattered(qp, pieces):
    receive = qp.post_recv(*pieces)
    data = arrive(qp, noise(100))
    qp.expect_received(receive, byte_len=len(data))
    for at, length in pieces:
        qp.memory.expect(at, data[:length])
        data = data[length:]


def test_the_psn_of_a_datagram_is_ignored(qp):
    for psn in 5, 5, 4, -1000, 2**23:
        expect_delivery(qp, qp.post_recv((AT, 100)), psn=psn)


@table("fields", {
    "reserved byte of the DETH": dict(source_qp=0xff000000 | PEER_QPN),
    "AckReq": dict(bth=dict(ackreq=1)),
    "any source address": dict(ip=dict(src="198.51.100.9")),
})
def test_an_oddity_that_is_allowed(qp, fields):
    expect_delivery(qp, qp.post_recv((AT, 100)), **fields)


def test_an_srq_takes_datagrams(connect):
    qp = connect(qp_type=QpType.UD, srq=True)
    expect_delivery(qp, qp.post_recv((AT, 100)))


def test_every_bit_of_the_q_key_counts(qp):
    receive = qp.post_recv((AT, 100))
    with qp.testbed.counting(rx_bad_qkey=32):
        for bit in range(32):
            arrive(qp, noise(8), qkey=QKEY ^ 1 << bit)
    qp.check_nothing_else_happened()
    expect_delivery(qp, receive)


def test_a_q_key_with_bit_31_stands_for_that_of_the_qp(qp):
    for psn, (asked, sent) in enumerate([(0, 0), (2**31 - 1, 2**31 - 1), (2**31, QKEY),
                                         (2**32 - 1, QKEY), (7, 7)]):
        qp.expect_sent(qp.post_send(Wr.SEND, qkey=asked))
        qp.expect(datagram(psn, b"", qp.qp_num, qkey=sent))


def test_no_receive(qp):
    with qp.testbed.counting(rx_no_receive=1):
        arrive(qp, noise(8))
    expect_delivery(qp, qp.post_recv((AT, 100)))


def test_a_datagram_a_byte_too_long_leaves_its_receive_to_the_next(qp):
    receive = qp.post_recv((AT, GRH + 8))
    with qp.testbed.counting(rx_refused=1):
        arrive(qp, noise(9))
    qp.expect_no_completion()
    expect_delivery(qp, receive)


def test_a_receive_shorter_than_the_header_area_takes_nothing(qp):
    qp.post_recv((AT, GRH - 1))
    with qp.testbed.counting(rx_refused=1):
        arrive(qp, b"")


def test_a_receive_with_a_bad_l_key_fails_the_qp(qp):
    receive, spare = qp.post_recv((AT, 100), lkey=0), qp.post_recv()
    arrive(qp, noise(8))
    qp.expect_received(receive, status="LOC_PROT_ERR")
    qp.expect_received(spare, status="WR_FLUSH_ERR")
    qp.expect_failure()


@table("packet, layers, counter", {
    "RC": (Packet(Op.SEND_ONLY, 0, qkey=QKEY), dict(bth=dict(opcode=0x04)), "rx_wrong_service"),
    "UC": (Packet(Op.SEND_ONLY, 0, qkey=QKEY), dict(bth=dict(opcode=0x24)), "rx_wrong_service"),
    "SEND First": (Packet(Op.SEND_FIRST, 0, noise(1024), qkey=QKEY), {}, "rx_malformed"),
    "WRITE": (Packet(Op.WRITE_ONLY, 0, noise(8), length=8, qkey=QKEY), {}, "rx_malformed"),
    "beyond the MTU": (Packet(Op.SEND_ONLY, 0, noise(1025), qkey=QKEY), {}, "rx_refused"),
    "half a DETH": (Packet(Op.SEND_ONLY, 0), dict(body=QKEY.to_bytes(4, "big")), "rx_malformed"),
    "another partition": (Packet(Op.SEND_ONLY, 0, qkey=QKEY), dict(bth=dict(pkey=0x8001)),
                          "rx_bad_pkey"),
})
def test_a_packet_that_is_no_datagram_of_ours(qp, packet, layers, counter):
    receive = qp.post_recv((AT, 2000))
    with qp.testbed.counting(**{counter: 1}):
        qp.send([packet], **layers)
    qp.check_nothing_else_happened()
    expect_delivery(qp, receive)


def test_the_address_handle_reaches_the_ip_and_udp_headers(connect):
    qp = connect(qp_type=QpType.UD, hop_limit=7, traffic_class=0xbb, flow_label=0xabcde)
    qp.expect_sent(qp.post_send(Wr.SEND))
    qp.expect(datagram(0, b"", qp.qp_num))
    assert qp.source_port == 0xc000 | (0xabcde & 0x3fff) ^ (0xabcde >> 14)


def test_a_handle_from_a_completion_leads_back_to_the_sender(qp):
    qp.device.set_neighbour(OTHER_IP, OTHER_MAC)
    receive = qp.post_recv((AT, 100))
    qp.memory.expect(AT, arrive(qp, b"ping", source_qp=OTHER_QPN, ether=dict(src=OTHER_MAC),
                                ip=dict(src=OTHER_IP)))
    qp.expect_received(receive, src_qp=OTHER_QPN)
    back = qp.create_ah_to_sender(AT)
    for psn in 0, 2:
        qp.expect_sent(qp.post_send(Wr.SEND, (AT + GRH, 4), ah=back, remote_qpn=OTHER_QPN),
                       qp.post_send(Wr.SEND))
        reply, layers = roce.decode(qp.testbed.receive())
        assert (layers.dst, layers[IP].dst, layers[BTH].dqpn) == (OTHER_MAC, OTHER_IP, OTHER_QPN)
        assert (reply.payload, reply.source_qp, reply.qkey) == (b"ping", qp.qp_num, QKEY)
        qp.expect(datagram(psn + 1, b"", qp.qp_num))
