"""Our parser and ICRC kernels, against frames that Linux Soft-RoCE sent."""
import json
import subprocess
from pathlib import Path

import pytest
from scapy.utils import checksum

import tshark
from messages import noise
from programs import built
from roce import BODY_AT, BTH_AT, IP_AT, IPV6_EXTRA, UDP_AT, Op, Service, ipv6_icrc, tagged

CAPTURES = Path(__file__).with_name("captures")
# All frames, and those that are not the connection manager's.
COUNTS = {
    "cm-rping": (29, 24), "nak-psn-sequence": (41, 41), "nak-remote-access": (7, 2),
    "nak-rnr": (15, 10), "rc-compare-swap": (10, 10), "rc-fetch-add": (10, 10),
    "rc-immediate": (17, 12), "rc-read-multi": (25, 25), "rc-read-single": (10, 10),
    "rc-send-multi": (16, 16), "rc-send-single": (12, 12), "rc-write-multi": (25, 25),
    "rc-write-single": (10, 10), "uc-send": (12, 12), "uc-write": (15, 15), "ud-send": (6, 6),
    "cm-reject-no-listener": (2, 0), "cm-reject-consumer": (2, 0), "cm-sidr": (6, 4),
}
OPCODES = {
    *range(Op.FETCH_ADD + 1), Service.UD | Op.SEND_ONLY, Service.UD | Op.SEND_ONLY_IMM,
    *(Service.UC | first + step for first in (Op.SEND_FIRST, Op.WRITE_FIRST) for step in range(3)),
}


def only_data(frames):
    """tshark takes apart what goes to QP 1, and so shows no payload."""
    return [frame for frame in frames if frame[BTH_AT + 5:BTH_AT + 8] != b"\0\0\1"]


@pytest.fixture(scope="module")
def frames():
    found = only_data(frame for name in COUNTS
                      for frame in tshark.frames(CAPTURES / f"{name}.pcap"))
    assert len(found) == 244
    return found


@pytest.fixture(scope="module")
def kernels():
    names = subprocess.check_output([built("dissect")], text=True).splitlines()
    assert names
    return names


@pytest.fixture(scope="module")
def ipv6_frames():
    found = tshark.frames(CAPTURES / "ipv6-rping.pcap")
    data = [frame for frame in found if only_data([frame[IPV6_EXTRA:]])]
    assert (len(found), len(data)) == (29, 24)
    return data


def dissect(kernel, view, frames):
    output = subprocess.check_output([built("dissect"), kernel, view], text=True,
                                     input="".join(frame.hex() + "\n" for frame in frames))
    results = [json.loads(line) for line in output.splitlines()]
    assert len(results) == len(frames)
    return results


def flip_in_ip_header(frame, offset, bits):
    """The checksum is put right, which leaves the verdict to the ICRC."""
    header = bytearray(frame[IP_AT:UDP_AT])
    header[offset] ^= bits
    header[10:12] = bytes(2)
    header[10:12] = checksum(header).to_bytes(2, "big")
    return frame[:IP_AT] + header + frame[UDP_AT:]


def test_the_captures_are_complete_and_hold_every_service(frames):
    found = {path.stem: tshark.frames(path) for path in CAPTURES.glob("*.pcap")
             if not path.stem.startswith("ipv6")}
    assert {name: (len(each), len(only_data(each))) for name, each in found.items()} == COUNTS
    assert {frame[BTH_AT] for frame in frames} == OPCODES


def test_every_frame_is_accepted_with_the_fields_that_tshark_finds(frames, ipv6_frames, kernels,
                                                                   tmp_path):
    frames = frames + ipv6_frames
    frames += [tagged(frame, 100) for frame in frames]
    expected = [tshark.packet(row) | dict(verdict="roce")
                for row in tshark.read_frames(frames, tmp_path, tshark.ROCE_FIELDS)]
    for kernel in kernels:
        assert dissect(kernel, "fields", frames) == expected, kernel


def test_every_kernel_computes_the_recorded_icrc(frames, kernels):
    for kernel in kernels:
        for frame, found in zip(frames, dissect(kernel, "icrc", frames)):
            icrc = int.from_bytes(frame[-4:], "little")
            assert found == dict(in_one_pass=icrc, while_copying=icrc,
                                 copy=frame[BODY_AT:-4].hex()), kernel


def test_every_kernel_computes_the_recorded_icrc_over_ipv6(ipv6_frames, kernels):
    assert all(ipv6_icrc(frame) == frame[-4:] for frame in ipv6_frames)
    # Then every length of payload up to where the widest kernel has been round its loop.
    headers = ipv6_frames[0][:BODY_AT + IPV6_EXTRA]
    longer = [headers + noise(length) for length in range(4, 1100, 4)]
    frames = ipv6_frames + [frame[:-4] + ipv6_icrc(frame) for frame in longer]
    for kernel in kernels:
        for frame, found in zip(frames, dissect(kernel, "icrc", frames)):
            icrc = int.from_bytes(frame[-4:], "little")
            assert found == dict(in_one_pass=icrc, while_copying=icrc,
                                 copy=frame[len(headers):-4].hex()), kernel


def test_over_ipv6_only_the_masked_bits_may_change(ipv6_frames, kernels):
    udp, bth = UDP_AT + IPV6_EXTRA, BTH_AT + IPV6_EXTRA
    uncovered = [*range(12), IP_AT + 1, IP_AT + 2, IP_AT + 3, IP_AT + 7, udp + 6, udp + 7, bth + 4]
    bits = sorted([*range(8 * IP_AT, 8 * IP_AT + 4),
                   *(8 * byte + bit for byte in uncovered for bit in range(8))])
    for kernel in kernels:
        for frame, found in zip(ipv6_frames, dissect(kernel, "damage", ipv6_frames)):
            assert found == dict(ignored_bits=bits, shortest=len(frame)), kernel


def test_every_truncation_and_flip_of_a_covered_bit_is_rejected(frames, kernels):
    # The MACs, the UDP checksum and the BTH's congestion byte. The IP checksum guards the rest.
    uncovered = [*range(12), UDP_AT + 6, UDP_AT + 7, BTH_AT + 4]
    bits = [8 * byte + bit for byte in uncovered for bit in range(8)]
    for kernel in kernels:
        for frame, found in zip(frames, dissect(kernel, "damage", frames)):
            assert found == dict(ignored_bits=bits, shortest=len(frame)), kernel


@pytest.mark.parametrize("offset, bits, verdict", [
    pytest.param(1, 0xff, "roce", id="DSCP and ECN"),
    pytest.param(8, 0xff, "roce", id="TTL"),
    pytest.param(5, 0x01, "bad_icrc", id="identification"),
    pytest.param(15, 0x04, "bad_icrc", id="source"),
    pytest.param(19, 0x04, "bad_icrc", id="destination"),
])
def test_the_icrc_leaves_out_only_what_routers_change(frames, kernels, offset, bits, verdict):
    changed = [flip_in_ip_header(frame, offset, bits) for frame in frames]
    for kernel in kernels:
        assert {found["verdict"] for found in dissect(kernel, "fields", changed)} == {verdict}
