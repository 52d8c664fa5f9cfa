"""dpv on RD, XRC, SRD and RAW. Most runs use the host link, which is the quickest to start."""
from collections import Counter
from contextlib import closing

import pytest
from scapy.utils import RawPcapNgReader

from tools import ATOMICS, OPS, assert_all_verified, dpv, result, results

FAULTS = "drop=0.02,dup=0.02,reorder=0.05,corrupt=0.01,seed=7"
HOST = "--link host"
UDP_PAYLOAD = 42


def captured(words, tmp_path):
    capture = tmp_path / "frames.pcapng"
    row = result(f"{words} --verify --capture", capture)
    assert_all_verified(row, row["messages"])
    with closing(RawPcapNgReader(str(capture))) as reader:
        return [frame for frame, _ in reader]


def packets(frames, opcode):
    """Each from its BTH on."""
    return [frame[UDP_PAYLOAD:] for frame in frames
            if frame[12:14] == b"\x08\x00" and frame[UDP_PAYLOAD] == opcode]


@pytest.mark.parametrize("service, op", [*((name, op) for name in ("RD", "XRC") for op in OPS),
                                         *(("SRD", op) for op in OPS[:3])])
def test_every_op_both_ways_on_several_qps(service, op):
    size = 8 if op in ATOMICS else 4001 if (service, op) == ("SRD", "send") else 9001
    row = result(f"bw -c {service} --op {op} -s {size} -b -q 3 -n 150 --verify {HOST}")
    assert (row["service"], row["op"]) == (service, op)
    assert_all_verified(row, 2 * 3 * 150)


@pytest.mark.parametrize("words", [
    "-c RD", "-c RD --op write", "-c XRC --srq -e", "-c XRC --op cmp-swap", "-c SRD -s 0",
    "-c SRD --op write -s 9001 -e", "-c SRD --op read", "-c RAW -s 1", "-c RAW --srq -s 4096"])
def test_latency(words):
    assert_all_verified(result(f"lat {words} -q 2 -n 20 --verify {HOST}"), 40)


@pytest.mark.parametrize("words, each", [
    ("bw -c RD -s 9001", 15), ("bw -c XRC --op read -s 9001", 40), ("bw -c SRD -s 4096 -t 5", 200),
    ("bw -c SRD -s 100 --srq -b", 1000), ("bw -c SRD --op write -s 70001", 40),
    ("bw -c SRD --op read -s 70001", 40), ("lat -c SRD --op write -s 20001", 15)])
def test_faults_cost_retransmits_and_no_data(words, each):
    row = result(f"{words} -q 2 -n {each} -e --verify --faults {FAULTS} {HOST}")
    assert row["retransmits"] > 0
    assert_all_verified(row, 2 * each * (2 if "-b" in words else 1))


@pytest.mark.parametrize("words, messages", [("bw -b -n 500", 2000), ("lat -n 40", 80)])
def test_raw_counts_its_losses(words, messages):
    row = result(f"{words} -c RAW -s 1000 -q 2 --verify --faults {FAULTS} {HOST}")
    assert (row["messages"], row["errors"]) == (messages, 0)
    assert row["lost"] > 0 and 0 < row["verified"] == messages - row["lost"]


@pytest.mark.parametrize("words", ["-c RAW --progress caller", "-c RAW --srq", "-c SRD"])
def test_every_message_counts_without_verify(words):
    row = result(f"bw {words} -s 8 -n 20000 {HOST}")
    assert (row["messages"], row["lost"], row["verified"]) == (20000, 0, 0)


def test_xrc_spreads_over_workers():
    assert_all_verified(result(f"bw -c XRC -s 5000 -q 3 -n 50 --workers 2 --verify {HOST}"), 150)


@pytest.mark.parametrize("service", ["SRD", "RAW"])
def test_the_sizes_of_a_send_follow_the_mtu(service):
    rows = results(f"bw -c {service} -a -m 256 -n 3 --verify {HOST}")
    assert [(row["size"], row["verified"]) for row in rows] == [(2**n, 3) for n in range(1, 9)]


def test_the_qps_of_rd_share_one_context(tmp_path):
    sends = packets(captured("bw -c RD -s 64 -q 3 -n 2", tmp_path), 0x44)
    assert len({bth[5:8] for bth in sends}) == 3
    assert len({bth[13:16] for bth in sends}) == 1


@pytest.mark.parametrize("flag, srqs", [("", 3), ("--srq", 1)])
def test_xrc_has_an_srq_for_each_qp_or_one_for_all(flag, srqs, tmp_path):
    sends = packets(captured(f"bw -c XRC -s 64 -q 3 -n 2 {flag} {HOST}", tmp_path), 0xa4)
    assert len({bth[5:8] for bth in sends}) == 3
    assert len({bth[13:16] for bth in sends}) == srqs


def test_srd_reaches_the_wire(tmp_path):
    assert len(packets(captured("bw -c SRD -s 64 -n 5", tmp_path), 0xc5)) >= 10


def test_raw_sends_only_its_frames_on_the_vlan_of_its_address(link, tmp_path):
    frames = captured(f"lat -c RAW -s 100 -q 2 -n 3 --link {link} --ip 192.0.2.1@5", tmp_path)
    seen = Counter((frame[16:18].hex(), len(frame)) for frame in frames
                   if frame[12:16] == b"\x81\x00\x00\x05" and frame[16:18] != b"\x08\x06")
    assert seen == {(ethertype, 126): 6 for ethertype in ("88b5", "88b6", "b000", "b001")}


def test_raw_on_net_null_measures_the_transmit_path():
    assert "transmit path only" in dpv("bw -c RAW --port net_null0 -n 20").stdout
