"""An SRD QP together with the scapy peer, as doc/protocol-srd.md has them."""
from dataclasses import replace
from enum import IntEnum

from connection import Connection, essence
from device import QpType
from messages import QKEY
from queue_pair import PEER_QPN
from roce import Op, Packet
from services import OWN_QKEY

MTU, GRH = 1024, 40
SESSION, AGES_AGO = 0x51525354, 0xffff
Verdict = IntEnum("Verdict", "UNSEEN DONE NO_RECEIVE BAD_QP BAD_LENGTH BAD_KEY FAILED FORGOTTEN",
                  start=0)


def nanoseconds(age):
    return (age & 0x7ff) << (age >> 11)


def send(psn, data, imm=None):
    return [Packet(Op.SEND_ONLY if imm is None else Op.SEND_ONLY_IMM, psn, data, imm=imm)]


def write(psn, va, data, rkey=None):
    return [Packet(Op.WRITE_ONLY, psn + i, data[at:at + MTU], va=va + at, rkey=rkey,
                   length=len(data) - at) for i, at in enumerate(range(0, len(data) or 1, MTU))]


def write_immediate(psn, va, length, data, imm, rkey=None):
    return [Packet(Op.WRITE_ONLY_IMM, psn, data, va=va, rkey=rkey, length=length, imm=imm)]


def read(psn, va, length, rkey=None):
    return [Packet(Op.READ, psn + i, va=va + at, rkey=rkey, length=min(length - at, MTU))
            for i, at in enumerate(range(0, length or 1, MTU))]


def read_response(psn, data):
    return [Packet(Op.READ_ONLY, psn + i, data[at:at + MTU])
            for i, at in enumerate(range(0, len(data) or 1, MTU))]


def verdicts(first, *each, latest=None):
    latest = first + len(each) - 1 if latest is None else latest
    return [Packet(Op.ACK, latest, bytes(each), offset=latest - first)]


class Srd(Connection):
    """The device resends on a timer that is faster than scapy, so resends are kept apart."""

    def __init__(self, testbed, **attributes):
        super().__init__(testbed, qp_type=QpType.SRD,
                         **dict(qkey=OWN_QKEY, timeout=20) | attributes)
        self.receive_fields = dict(src_qp=PEER_QPN, grh=True)
        self.session = None
        self.originals, self.resends, self.ports = {}, [], {}

    def _to_device(self, packet):
        if packet.is_response():
            return dict(session=self.session, source_qp=PEER_QPN)
        # The peer never moves its base, unless a test says so.
        return dict(session=SESSION, offset=packet.psn % 256, qkey=OWN_QKEY, source_qp=PEER_QPN)

    def _from_device(self, packet):
        if packet.is_response():
            return dict(session=SESSION, source_qp=self.qp_num)
        return dict(session=self.session, qkey=QKEY, source_qp=self.qp_num)

    def _check_service(self, packet, source_port):
        self.source_port = source_port
        if packet.is_response():
            assert (packet.age, packet.qkey) == (0, 0)
            return
        assert 0xc000 <= source_port < 0xc100
        if self.session is None:
            self.session, self.attributes["sq_psn"] = packet.session, packet.psn

    def _is_news(self, packet):
        if packet.is_response():
            return True
        if packet.psn not in self.originals:
            assert (packet.attempt, packet.age) == (0, 0)
            self.originals[packet.psn], self.ports[packet.psn] = packet, self.source_port
            return True
        assert packet.age
        assert essence(replace(packet, offset=0, attempt=0, age=0)) == essence(
            replace(self.originals[packet.psn], offset=0))
        self.resends.append(packet)
        return False

    def receive(self):
        while not self._is_news(packet := super().receive()):
            pass
        return packet

    def drain(self):
        return [packet for frame in self.testbed.drain()
                if self._is_news(packet := self.decode(frame))]

    def await_resend(self, psn, count=1):
        while len(found := [each for each in self.resends if each.psn == psn]) < count:
            assert not self._is_news(super().receive())
        return found

    def expect_requests(self, packets, base=0):
        for wanted in packets:
            packet = self.receive()
            wanted = replace(wanted, service=self.service, offset=wanted.psn - base,
                             **self._from_device(wanted))
            assert essence(packet) == essence(wanted), f"{packet} in place of {wanted}"

    def answer(self, responses):
        for response in responses:
            self.send([response], udp=dict(sport=self.ports[response.psn]))

    def ask(self, requests, session=SESSION, attempt=0, port=0xc0a5, **fields):
        """Send a request, and return the verdict on it."""
        [request] = requests
        self.send(requests, session=session, attempt=attempt, udp=dict(sport=port), **fields)
        found = self.receive()
        assert (found.opcode, found.psn, found.session, found.attempt, self.source_port) == (
            Op.ACK, request.psn, session, attempt, port)
        assert found.source_qp == fields.get("bth", {}).get("dqpn", self.qp_num)
        assert found.offset < len(found.payload) <= 256
        return Verdict(found.payload[found.offset])
