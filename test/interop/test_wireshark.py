"""The Lua dissector, run by tshark on the device's frames and on scapy's."""
import os
import shutil
import tempfile
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from scapy.utils import RawPcapWriter

import roce
import srd
import tshark
from device import DEVICE_IP, DEVICE_IPV6, State, Wr
from messages import IMM, ack, nak, noise, resync, send
from operations import INVALIDATIONS, OF_DEVICE, OF_PEER, run_all
from roce import ACCESS_NAK, BODY_AT, BTH, BTH_AT, IP_AT, Op, Packet, Service
from services import Rd, XrcInitiator, XrcTarget
from testbed import MARKER, PEER_IP, PEER_IPV6, PEER_MAC

SCRIPT = Path(__file__).resolve().parents[2] / "contrib/wireshark/dpverbs.lua"
NOBODY = 65534
NUMBERS = {name: field.replace("infiniband", "dpverbs") for name, field in tshark.NUMBERS.items()}
NUMBERS |= {name: "dpverbs." + field for name, field in dict(
    eec="rdeth.eec", srq="xrceth.srq", session="srdeth.session", offset="srdeth.offset",
    attempt="srdeth.attempt", age="srdeth.age", age_ns="srdeth.age_ns", atomic_va="atomiceth.va",
    atomic_rkey="atomiceth.r_key", imm="immdt", invalidate_rkey="ieth", icrc="icrc",
    selectivity="feth.selectivity", placement="feth.placement").items()}
TEXTS = {name: "dpverbs." + name for name in ("payload", "verdict", "too_short", "cut", "unknown")}
TEXTS |= dict(info="_ws.col.Info", lua_error="_ws.lua.error")

RD_OPS = set(Op) - {Op.SEND_LAST_INV, Op.SEND_ONLY_INV}
OPCODES = {Service.RD: RD_OPS, Service.XRC: set(Op) - {Op.RESYNC},
           Service.SRD: {0x04, 0x05, 0x0a, 0x0b, 0x0c, 0x10, 0x11}}


def run_script(frames, fields, lengths=None):
    """Some builds of tshark run no script for root, so root runs it as nobody."""
    with tempfile.TemporaryDirectory() as folder:
        capture, script = f"{folder}/frames.pcap", shutil.copy(SCRIPT, folder)
        with closing(RawPcapWriter(capture, linktype=1)) as writer:
            writer.write_header(None)
            for frame, length in zip(frames, lengths or map(len, frames)):
                writer.write_packet(frame, sec=0, usec=0, wirelen=length)
        user = {} if os.geteuid() else dict(user=NOBODY, group=NOBODY, extra_groups=[])
        for path in folder, capture, script:
            os.chmod(path, 0o755)
        rows = tshark.read(capture, fields, f"-Xlua_script:{script}", "-Eoccurrence=a",
                           env=dict(HOME=folder), cwd=folder, **user)
    assert len(rows) == len(frames)
    return rows


def dissect(frames, lengths=None):
    rows = run_script(frames, [*NUMBERS.values(), *TEXTS.values()], lengths)
    assert not any(TEXTS["lua_error"] in row for row in rows)
    return [{name: tshark.number(row[field]) for name, field in NUMBERS.items() if field in row}
            | {name: row[field] for name, field in TEXTS.items() if field in row} for row in rows]


def expected(frame):
    packet, layers = roce.decode(frame)
    bth, fields = layers[BTH], packet.extensions()
    if "swap_add" in fields:
        fields |= dict(atomic_va=fields.pop("va"), atomic_rkey=fields.pop("rkey"))
    if fields.pop("feth", None) is not None:
        fields |= dict(selectivity=packet.feth >> 4, placement=packet.feth & 15)
    if "age" in fields and packet.age != srd.AGES_AGO:
        fields["age_ns"] = srd.nanoseconds(packet.age)
    if packet.payload:
        fields["payload"] = packet.payload.hex()
    if bth.opcode == Service.SRD | Op.ACK:
        fields["verdict"] = ",".join(map(str, packet.payload))
    return fields | dict(opcode=bth.opcode, solicited=bth.solicited, pad=bth.padcount, psn=bth.psn,
                         pkey=bth.pkey, dest_qp=bth.dqpn, ack_req=bth.ackreq,
                         icrc=int.from_bytes(frame[-4:], "big"))


def check(frames):
    """Returns the Info column."""
    rows = dissect(frames)
    column = [row.pop("info") for row in rows]
    for frame, row in zip(frames, rows):
        assert row == expected(frame)
    return column


def built(service, opcode, ipv6=False, vlan=0, body=None, **fields):
    """A frame in which no two fields are alike."""
    packet = Packet(opcode, 0xa1b2c3, noise(5), solicited=True, service=service)
    sizes = packet.layout() | dict(eec=3, srq=3, source_qp=3)
    values = {name: int.from_bytes(noise(size, name), "big") for name, size in sizes.items()}
    packet = replace(packet, **values | dict(feth=0x12) | fields)
    ip = dict(src=PEER_IPV6, dst=DEVICE_IPV6) if ipv6 else dict(src=PEER_IP, dst=DEVICE_IP)
    return roce.encode(packet, dict(src=PEER_MAC, dst=PEER_MAC), ip, {}, dict(dqpn=0xd4e5f6), body,
                       vlan)


def use_rd(qp):
    run_all(qp, OF_PEER)
    psn = run_all(qp, OF_DEVICE)
    request = qp.post_send(Wr.SEND)
    qp.expect(send(psn, b""))
    qp.send(nak(psn, ACCESS_NAK))
    qp.expect(resync(psn + 1))
    qp.send(ack(psn + 1))
    qp.expect_sent(request, status="REM_ACCESS_ERR")
    qp.state = State.SQE


def use_srd(qp):
    for psn, opcode in enumerate([Wr.SEND, Wr.SEND_IMM, Wr.WRITE, Wr.WRITE_IMM, Wr.READ]):
        request = qp.post_send(opcode, (0, 61))
        assert qp.receive().psn == psn
        if not psn:
            qp.await_resend(psn)
        qp.answer(srd.read_response(psn, qp.memory.at(0, 61)) if opcode == Wr.READ
                  else srd.verdicts(psn, srd.Verdict.DONE))
        qp.expect_sent(request)
    qp.send(srd.read(0, 0, 61))
    qp.expect(srd.read_response(0, qp.memory.at(0, 61)))
    assert qp.ask(srd.send(2, b"", IMM)) == srd.Verdict.NO_RECEIVE


def test_every_opcode_that_the_device_sends(testbed, connect):
    start = len(testbed.received)
    use_rd(first := connect(kind=Rd))
    run_all(connect(kind=XrcTarget, memory=first.memory), OF_PEER)
    run_all(connect(kind=XrcInitiator, memory=first.memory), OF_DEVICE + INVALIDATIONS)
    use_srd(connect(kind=srd.Srd, memory=first.memory))
    frames = [frame for frame in testbed.received[start:] if not frame.endswith(MARKER)]
    assert {frame[BTH_AT] for frame in frames} == {
        service | opcode for service in OPCODES for opcode in OPCODES[service]}
    check(frames)


def test_every_opcode_that_scapy_builds():
    told = {
        built(Service.RD, Op.RESYNC, eec=7): "RD RESYNC QP=0xd4e5f6 PSN=10597059 EEC=0x000007",
        built(Service.XRC, Op.READ, srq=8):
            "XRC READ request QP=0xd4e5f6 PSN=10597059 SRQ=0x000008",
        built(Service.XRC, Op.ACK, syndrome=0x2c):
            "XRC Acknowledge QP=0xd4e5f6 PSN=10597059 RNR NAK",
        built(Service.SRD, Op.SEND_ONLY, attempt=2, age=srd.AGES_AGO):
            "SRD SEND Only QP=0xd4e5f6 PSN=10597059 attempt=2",
    }
    frames = [built(service, opcode, **framing) for service in OPCODES
              for opcode in OPCODES[service] for framing in ({}, dict(ipv6=True, vlan=5))]
    assert check([*told, *frames])[:len(told)] == list(told.values())


LONGEST = [(Service.RD, Op.COMPARE_SWAP), (Service.RD, Op.ATOMIC_ACK), (Service.XRC, Op.FLUSH),
           (Service.SRD, Op.WRITE_ONLY_IMM), (Service.SRD, Op.ACK)]


def test_a_capture_cut_anywhere_shows_what_it_has():
    cases = [(frame, length) for frame in (built(*each) for each in LONGEST)
             for length in range(BTH_AT + 1, len(frame))]
    rows = dissect([frame[:length] for frame, length in cases], [len(frame) for frame, _ in cases])
    whole = {frame: expected(frame) for frame in dict(cases)}
    for (frame, length), row in zip(cases, rows):
        assert row.pop("cut") and row.pop("info")
        for name in row.keys() & {"payload", "verdict"}:
            assert whole[frame][name].startswith(row.pop(name))
        assert row.items() <= whole[frame].items()
        assert ("psn" in row) == (length >= BODY_AT)
        if length >= len(frame) - 4:
            assert row.keys() == whole[frame].keys() - {"icrc", "payload", "verdict"}


def with_udp_payload(frame, length):
    ip = roce.IP(frame[IP_AT:BTH_AT])
    ip.len, ip[roce.UDP].len, ip.chksum = 28 + length, 8 + length, None
    return frame[:IP_AT] + bytes(ip) + frame[BTH_AT:][:length]


def test_malformed_packets_are_marked():
    # The headers, the pad and the ICRC just fit when the five bytes of payload are gone.
    cases = [(frame, length, len(frame) - BTH_AT - 5)
             for frame in (built(*each) for each in LONGEST)
             for length in range(1, len(frame) - BTH_AT)]
    lacking = [built(service, opcode) for service in OPCODES
               for opcode in set(range(0x20)) - OPCODES[service]]
    rows = dissect([with_udp_payload(frame, length) for frame, length, _ in cases] + lacking)
    assert [("too_short" in row, "unknown" in row) for row in rows] == [
        *((length < least, False) for _, length, least in cases), *[(False, True)] * len(lacking)]


def test_other_services_are_read_as_without_it(tmp_path):
    frames = [frame for name in ("cm-rping", "ipv6-rping", "cm-sidr", "rc-fetch-add", "uc-write",
                                 "ud-send", "nak-rnr")
              for frame in tshark.frames(Path(__file__).with_name("captures") / f"{name}.pcap")]
    fields = [*tshark.NUMBERS.values(), "infiniband.cm.req.localqpn", "_ws.col.Info",
              "_ws.col.Protocol", "_ws.malformed"]
    with_it = run_script(frames, fields)
    tshark.wrpcap(str(tmp_path / "frames.pcap"), frames, linktype=1)
    assert with_it == tshark.read(tmp_path / "frames.pcap", fields, "-Eoccurrence=a")
    assert all(tshark.NUMBERS["psn"] in row for row in with_it)
