"""Each operation between the device and the scapy peer, in both roles, with the data compared."""
import pytest

from device import Flag, State, Wc, Wr
from messages import (IMM, ack, atomic_ack, compare_swap, fetch_add, noise, read, read_response,
                      send, write)
from queue_pair import PEER_RKEY, PEER_VA
from roce import PSN_SPACE

# Every pad count, and both sides of each packet boundary.
sizes = pytest.mark.parametrize("mtu, size", [
    *((1024, size) for size in (0, 1, 2, 3, 64, 1023, 1024, 1025, 2048, 3502)),
    (512, 1537), (256, 256), (256, 5003)])
immediates = pytest.mark.parametrize("imm", [None, IMM], ids=["plain", "immediate"])
AT = 1001
PIECES = [(9000, 1), (7001, 300), (100, 0), (5003, 399)]


@sizes
@immediates
def test_peer_sends(connect, mtu, size, imm):
    qp, data = connect(mtu=mtu), noise(size)
    receive = qp.post_recv((AT, 6000))
    packets = send(0, data, imm, mtu)
    qp.send(packets)
    qp.expect(ack(packets[-1].psn), msn=1)
    qp.expect_received(receive, opcode=Wc.RECV, byte_len=size, imm=imm)
    qp.memory.expect(AT, data)


@sizes
@immediates
def test_peer_writes(connect, mtu, size, imm):
    qp, data = connect(mtu=mtu), noise(size)
    receive = qp.post_recv((0, 16))
    packets = write(0, AT, data, imm, mtu)
    qp.send(packets)
    qp.expect(ack(packets[-1].psn), msn=1)
    if imm:
        qp.expect_received(receive, opcode=Wc.RECV_WRITE_IMM, byte_len=size, imm=imm)
    qp.memory.expect(AT, data)


@sizes
def test_peer_reads(connect, mtu, size):
    qp = connect(mtu=mtu)
    qp.send(read(0, AT, size))
    responses = qp.expect(read_response(0, qp.memory.at(AT, size), mtu), msn=1)
    qp.send(write(len(responses), 0, b""))
    qp.expect(ack(len(responses)), msn=2)


@pytest.mark.parametrize("add", [0, 1, 0x0102030405060708, 2**64 - 1])
def test_peer_adds(qp, add):
    original = qp.memory.integer_at(64)
    qp.send(fetch_add(0, 64, add))
    qp.expect(atomic_ack(0, original), msn=1)
    qp.memory.expect_integer(64, original + add)


@pytest.mark.parametrize("difference", [0, 1, 1 << 63])
def test_peer_swaps_only_on_a_match(qp, difference):
    original = qp.memory.integer_at(64)
    qp.send(compare_swap(0, 64, original ^ difference, 0x0102030405060708))
    qp.expect(atomic_ack(0, original), msn=1)
    qp.memory.expect_integer(64, original if difference else 0x0102030405060708)


@sizes
@immediates
def test_device_sends(connect, mtu, size, imm):
    qp = connect(mtu=mtu)
    request = qp.post_send(Wr.SEND_IMM if imm else Wr.SEND, (AT, size))
    packets = qp.expect(send(0, qp.memory.at(AT, size), imm, mtu))
    qp.expect_no_completion()
    qp.send(ack(packets[-1].psn))
    qp.expect_sent(request, opcode=Wc.SEND)


@sizes
@immediates
def test_device_writes(connect, mtu, size, imm):
    qp = connect(mtu=mtu)
    request = qp.post_send(Wr.WRITE_IMM if imm else Wr.WRITE, (AT, size))
    packets = qp.expect(write(0, PEER_VA, qp.memory.at(AT, size), imm, mtu, rkey=PEER_RKEY))
    qp.expect_no_completion()
    qp.send(ack(packets[-1].psn))
    qp.expect_sent(request, opcode=Wc.WRITE)


@sizes
def test_device_reads(connect, mtu, size):
    qp, data = connect(mtu=mtu), noise(size)
    request = qp.post_send(Wr.READ, (AT, size))
    qp.expect(read(0, PEER_VA, size, PEER_RKEY))
    responses = read_response(0, data, mtu)
    qp.send(responses)
    qp.expect_sent(request, opcode=Wc.READ, byte_len=size)
    qp.memory.expect(AT, data)
    qp.post_send(Wr.SEND)
    qp.expect(send(len(responses), b""))


def test_device_adds(qp):
    request = qp.post_send(Wr.FETCH_ADD, (AT, 8), compare_add=0x0102030405060708)
    qp.expect(fetch_add(0, PEER_VA, 0x0102030405060708, PEER_RKEY))
    qp.send(atomic_ack(0, 0xf1f2f3f4f5f6f7f8))
    qp.expect_sent(request, opcode=Wc.FETCH_ADD, byte_len=8)
    qp.memory.expect_integer(AT, 0xf1f2f3f4f5f6f7f8)


def test_device_swaps(qp):
    request = qp.post_send(Wr.COMPARE_SWAP, (AT, 8), compare_add=0x0102030405060708,
                           swap=0x1112131415161718)
    qp.expect(compare_swap(0, PEER_VA, 0x0102030405060708, 0x1112131415161718, PEER_RKEY))
    qp.send(atomic_ack(0, 0xf1f2f3f4f5f6f7f8))
    qp.expect_sent(request, opcode=Wc.COMPARE_SWAP, byte_len=8)
    qp.memory.expect_integer(AT, 0xf1f2f3f4f5f6f7f8)


def expect_scattered(qp, data):
    for at, length in PIECES:
        qp.memory.expect(at, data[:length])
        data = data[length:]


def test_a_send_is_gathered(qp):
    qp.post_send(Wr.SEND, *PIECES)
    qp.expect(send(0, b"".join(qp.memory.at(*piece) for piece in PIECES)))


def test_a_receive_is_scattered(qp):
    receive = qp.post_recv(*PIECES)
    qp.send(send(0, noise(700)))
    qp.expect(ack(2))
    qp.expect_received(receive, byte_len=700)
    expect_scattered(qp, noise(700))


def test_a_read_is_scattered(qp):
    request = qp.post_send(Wr.READ, *PIECES)
    qp.expect(read(0, PEER_VA, 700, PEER_RKEY))
    qp.send(read_response(0, noise(700)))
    qp.expect_sent(request)
    expect_scattered(qp, noise(700))


def test_a_qp_in_rtr_serves_requests(connect):
    qp = connect(State.RTR)
    qp.send(read(0, AT, 10))
    qp.expect(read_response(0, qp.memory.at(AT, 10)))
    qp.expect_events("COMM_EST")
    qp.send(read(1, AT, 10))
    qp.expect(read_response(1, qp.memory.at(AT, 10)))


@pytest.mark.parametrize("first", [0, 0x7ffffe, 0xfffffc, 0xffffff], ids=hex)
def test_psns_wrap_in_both_directions_at_once(connect, first):
    qp = connect(rq_psn=first, sq_psn=first)
    request = qp.post_send(Wr.SEND, (AT, 1500))
    qp.expect(send(0, qp.memory.at(AT, 1500)))
    qp.send(write(0, 4000, noise(1500)) + ack(5))
    qp.expect(ack(5))
    qp.expect_sent(request)
    qp.memory.expect(4000, noise(1500))
    found = qp.query()
    assert found["rq_psn"] == found["sq_psn"] == (first + 6) % PSN_SPACE


@pytest.mark.parametrize("size", [10, 600])
@pytest.mark.parametrize("opcode, allowed", [
    (Wr.SEND, True), (Wr.SEND_IMM, True), (Wr.WRITE_IMM, True), (Wr.WRITE, False),
    (Wr.READ, False)])
def test_the_solicited_bit_marks_only_the_end_of_a_receive(qp, opcode, allowed, size):
    qp.post_send(opcode, (AT, size), flags=Flag.SOLICITED)
    *others, last = qp.drain()
    assert last.solicited == allowed and not any(packet.solicited for packet in others)


def test_the_address_vector_reaches_the_ip_and_udp_headers(connect):
    qp = connect(hop_limit=7, traffic_class=0xbb, flow_label=0xabcde)
    qp.post_send(Wr.SEND)
    qp.expect(send(0, b""))
    assert qp.source_port == 0xc000 | (0xabcde & 0x3fff) ^ (0xabcde >> 14)
