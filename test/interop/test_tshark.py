"""tshark reads the device's own capture of every kind of frame that it sends."""
import socket
from types import SimpleNamespace

import pytest
from scapy.layers.l2 import ARP, Ether

import roce
import tshark
from connection import Connection
from device import DEVICE_IP, Flag, QpType, State, Wr
from messages import (IMM, MTU, ack, atomic_ack, compare_swap, datagram, fetch_add, nak, noise,
                      read, read_response, send, send_invalidate, write)
from queue_pair import PEER_QPN, PEER_RKEY, PEER_VA
from roce import ACCESS_NAK, BTH, INVALID_NAK, OPERATION_NAK, RNR_NAK, SEQUENCE_NAK, Op, Service
from testbed import MARKER, PEER_IP, PEER_MAC, Testbed

UNKNOWN_IP = "192.0.2.77"
OTHER_FIELDS = """
    eth.src _ws.malformed _ws.expert.severity ip.checksum.status ip.flags.df
    udp.dstport infiniband.bth.m infiniband.bth.tver infiniband.aeth.syndrome.opcode
    infiniband.aeth.syndrome.timer infiniband.aeth.syndrome.error_code arp.opcode arp.src.hw_mac
    arp.src.proto_ipv4 arp.dst.proto_ipv4 icmp.type icmp.checksum.status""".split()
WARNING = 0x600000
# tshark 4.0 knows neither FLUSH nor ATOMIC WRITE, and RESYNC is RD's alone.
OPCODES = {
    *set(Op) - {Op.FLUSH, Op.ATOMIC_WRITE, Op.RESYNC}, *(Service.UC | op for op in range(Op.READ)),
    Service.UD | Op.SEND_ONLY, Service.UD | Op.SEND_ONLY_IMM,
}


def make_sends_and_writes(qp):
    psn = 0
    for size in 61, 2 * MTU + 2:
        data = qp.memory.at(0, size)
        for opcode, imm in (Wr.SEND, None), (Wr.SEND_IMM, IMM):
            qp.post_send(opcode, (0, size), flags=Flag.SOLICITED)
            packets = send(psn, data, imm)
            packets[-1].solicited = True
            psn += len(qp.expect(packets))
        for opcode, imm in (Wr.WRITE, None), (Wr.WRITE_IMM, IMM):
            qp.post_send(opcode, (0, size))
            psn += len(qp.expect(write(psn, PEER_VA, data, imm, rkey=PEER_RKEY)))
    return psn


def make_datagrams(qp):
    for psn, (opcode, imm) in enumerate([(Wr.SEND, None), (Wr.SEND_IMM, IMM)]):
        qp.post_send(opcode, (0, 61))
        qp.expect(datagram(psn, qp.memory.at(0, 61), qp.qp_num, imm))


def make_requests(qp):
    psn = make_sends_and_writes(qp)
    for size in 61, MTU + 62:
        qp.post_send(Wr.SEND_INV, (0, size), operands=[PEER_RKEY])
        psn += len(qp.expect(send_invalidate(psn, qp.memory.at(0, size), PEER_RKEY)))
    qp.post_send(Wr.READ, (0, 99))
    qp.post_send(Wr.FETCH_ADD, (0, 8), compare_add=2**63 + 1)
    qp.post_send(Wr.COMPARE_SWAP, (0, 8), compare_add=2**62 + 2, swap=2**61 + 3)
    qp.expect(read(psn, PEER_VA, 99, PEER_RKEY) + fetch_add(psn + 1, PEER_VA, 2**63 + 1, PEER_RKEY)
              + compare_swap(psn + 2, PEER_VA, 2**62 + 2, 2**61 + 3, PEER_RKEY))


def make_responses(qp):
    for request, response in [
        (read(0, 0, 63), read_response(0, qp.memory.at(0, 63))),
        (read(1, 0, 2 * MTU + 1), read_response(1, qp.memory.at(0, 2 * MTU + 1))),
        (fetch_add(4, 0, 0), atomic_ack(4, qp.memory.integer_at(0))),
        (write(5, 0, noise(64)), ack(5)),
        (write(7, 0, noise(64)), nak(6, SEQUENCE_NAK)),
        (send(6, noise(64)), nak(6, RNR_NAK | 12)),
        (fetch_add(6, 1, 0), nak(6, INVALID_NAK)),
    ]:
        qp.send(request)
        qp.expect(response)


def make_access_nak(qp):
    qp.send(read(0, 0, 8, rkey=0))
    qp.expect(nak(0, ACCESS_NAK))


def make_operation_nak(qp):
    qp.post_recv((0, 64), lkey=0)
    qp.send(send(0, noise(64)))
    qp.expect(nak(0, OPERATION_NAK))


def make_arp(testbed):
    testbed.send(testbed.ether() / ARP(hwsrc=PEER_MAC, psrc=PEER_IP, pdst=DEVICE_IP))
    testbed.receive()
    with Connection(testbed, ip=UNKNOWN_IP) as qp:
        qp.modify(State.INIT, State.RTR, State.RTS)
        qp.post_send(Wr.SEND)
        testbed.receive()


@pytest.fixture(scope="module")
def capture(tmp_path_factory):
    path = tmp_path_factory.mktemp("capture") / "device.pcapng"
    with Testbed(capture=path) as testbed:
        for qp_type, make in [
            (QpType.RC, make_requests), (QpType.RC, make_responses), (QpType.RC, make_access_nak),
            (QpType.RC, make_operation_nak), (QpType.UC, make_sends_and_writes),
            (QpType.UD, make_datagrams),
        ]:
            with Connection(testbed, qp_type=qp_type) as qp:
                qp.establish()
                make(qp)
        make_arp(testbed)
        testbed.drain()
    frames = tshark.frames(path)
    rows = tshark.read(path, tshark.ROCE_FIELDS + OTHER_FIELDS)
    assert len(rows) == len(frames)
    ours = [(frame, row) for frame, row in zip(frames, rows) if row["eth.src"] != PEER_MAC]
    return SimpleNamespace(testbed=testbed, frames=frames, rows=[row for _, row in ours],
                           roce=[(frame, row) for frame, row in ours if "udp.dstport" in row])


def test_the_capture_holds_what_crossed_the_link(capture):
    inbound = [frame for frame in capture.frames if Ether(frame).src == PEER_MAC]
    outbound = [frame for frame in capture.frames if Ether(frame).src != PEER_MAC]
    assert inbound == capture.testbed.sent
    assert outbound == capture.testbed.received


def test_nothing_is_malformed_and_checksums_are_good(capture):
    for row in capture.rows:
        assert "_ws.malformed" not in row
        assert int(row.get("_ws.expert.severity", 0)) < WARNING
        assert "arp.opcode" in row or row["ip.checksum.status"] == "1"


def test_every_opcode_has_the_fields_that_were_asked_for(capture):
    assert {tshark.packet(row)["opcode"] for _, row in capture.roce} == OPCODES
    for frame, row in capture.roce:
        # Connection.expect() has already held each of these packets against its request.
        packet, _ = roce.decode(frame)
        expected = packet.extensions() | dict(
            opcode=packet.service | packet.opcode, psn=packet.psn, solicited=packet.solicited,
            ack_req=packet.ack_req, payload=packet.payload.hex(), pad=-len(packet.payload) % 4,
            pkey=0xffff, dest_qp=PEER_QPN, source_ip=socket.inet_aton(DEVICE_IP).hex(),
            dest_ip=socket.inet_aton(PEER_IP).hex())
        if "imm" in expected:
            expected["imm"] = f"{IMM:08x}"
        assert tshark.packet(row) == expected
        assert [tshark.number(row[field]) for field in (
            "ip.flags.df", "udp.dstport", "infiniband.bth.m", "infiniband.bth.tver")
        ] == [1, 4791, 1, 0]


def test_every_nak_is_recognised(capture):
    found = [tuple(row.get(f"infiniband.aeth.syndrome.{field}")
                   for field in ("opcode", "timer", "error_code")) for row in capture.rows]
    assert [each for each in found if each[0] not in (None, "0")] == [
        ("3", None, "0"), ("1", "12", None), ("3", None, "1"), ("3", None, "2"), ("3", None, "3")]


def test_scapy_recomputes_every_icrc(capture):
    assert len(capture.roce) >= 50
    for frame, _ in capture.roce:
        layers = Ether(frame)
        del layers[BTH].icrc
        assert bytes(layers) == frame


def test_arp_is_decoded(capture):
    found = {(row["arp.opcode"], row["arp.src.hw_mac"], row["arp.src.proto_ipv4"],
              row["arp.dst.proto_ipv4"]) for row in capture.rows if "arp.opcode" in row}
    mac = capture.testbed.device.mac
    assert found == {("2", mac, DEVICE_IP, PEER_IP), ("1", mac, DEVICE_IP, UNKNOWN_IP)}


def test_echo_replies_are_decoded(capture):
    found = {(row["icmp.type"], row["icmp.checksum.status"], row["ip.src"], row["ip.dst"],
              row["data.data"]) for row in capture.rows if "icmp.type" in row}
    assert found == {("0", "1", DEVICE_IP, PEER_IP, MARKER.hex())}
