"""dpv bw and dpv lat move the data that they say they do."""
import os
import socket

import pytest

from tools import ATOMICS, DPV, OPS, assert_all_verified, dpv, frames, result, results, run

FAULTS = "drop=0.01,dup=0.01,reorder=0.01,corrupt=0.01,seed=7"
WRITE_FIRST, WRITE_MIDDLE, WRITE_LAST, WRITE_ONLY = "6", "7", "8", "10"


def size_flag(op, size):
    return "" if op in ATOMICS else f"-s {size}"


@pytest.mark.parametrize("op", OPS)
@pytest.mark.parametrize("test", ["bw", "lat"])
def test_every_op_is_verified(test, op):
    # More than the slots of a ring, but for the 16384 of atomics sent one at a time.
    messages = 17000 if test == "bw" and op in ATOMICS else 300
    row = result(f"{test} --op {op} {size_flag(op, 9001)} -n {messages} --verify")
    assert row["op"] == op
    assert_all_verified(row, messages)


@pytest.mark.parametrize("op", OPS)
@pytest.mark.parametrize("test", ["bw", "lat"])
def test_nothing_counts_as_verified_without_the_flag(test, op):
    row = result(f"{test} --op {op} {size_flag(op, 64)} -n 201")
    assert (row["messages"], row["verified"], row["errors"]) == (201, 0, 0)


@pytest.mark.parametrize("progress", ["auto", "caller", "dedicated"])
@pytest.mark.parametrize("words", ["bw --op send", "bw --op read", "lat --op write"])
def test_progress_modes(progress, words):
    row = result(f"{words} -s 5000 -n 100 --verify --progress {progress}")
    assert row["progress"] == progress
    assert_all_verified(row, 100)


def test_an_idle_responder_leaves_the_work_to_its_dedicated_worker():
    assert result("bw --op write -n 100 --progress dedicated")["messages"] == 100


@pytest.mark.parametrize("words", ["bw --op write -s 64K", "lat"])
def test_links(link, words):
    before = socket.if_nameindex()
    row = result(f"{words} --link {link} -n 200 --verify")
    assert (row["link"], row["mtu"]) == (link, 1024 if link == "tap" else 4096)
    assert_all_verified(row, 200)
    assert socket.if_nameindex() == before


def test_af_packet_needs_no_privilege(namespaces):
    no_capabilities = ["setpriv", "--bounding-set=-all,+setfcap"] if os.geteuid() == 0 else []
    out = run(*no_capabilities, DPV, *"lat --link af_packet -n 10 --verify --json".split()).stdout
    assert '"verified": 10,' in out


@pytest.mark.parametrize("mtu", [256, 512, 1024, 2048, 4096])
def test_the_mtu_reaches_the_wire(mtu, tmp_path):
    capture = tmp_path / "frames.pcapng"
    row = result(f"bw --op write -s {3 * mtu} -m {mtu} -n 2 --verify --capture", capture)
    assert row["mtu"] == mtu
    assert_all_verified(row, 2)
    seen = set(frames(capture, "infiniband.bth.opcode", "frame.len"))
    assert {length for opcode, length in seen if opcode == WRITE_MIDDLE} == {str(mtu + 58)}
    assert {WRITE_FIRST, WRITE_LAST} <= {opcode for opcode, _ in seen}


def test_a_capture_shows_both_ends_and_distinct_addresses(tmp_path):
    capture = tmp_path / "frames.pcapng"
    result("bw --op write -s 4K -q 2 -n 128 --ip 10.1.2.254/24", env={"DPV_CAPTURE": str(capture)})
    seen = frames(capture, "ip.src", "infiniband.bth.opcode", "infiniband.bth.destqp",
                  "infiniband.reth.va")
    assert {source for source, *_ in seen} == {"10.1.2.254", "10.1.2.1"}
    # A probe has no address.
    writes = {(qp, address) for _, opcode, qp, address in seen
              if opcode == WRITE_ONLY and int(address, 16)}
    assert len({qp for qp, _ in writes}) == 2
    assert len({address for _, address in writes}) == len(writes) == 2**20 // 4096


@pytest.mark.parametrize("link", ["memif", "af_packet", "tap"])
@pytest.mark.parametrize("service", ["RC", "UC", "UD"])
def test_ipv6_on_a_vlan_in_a_partition(tmp_path, service, link):
    capture = tmp_path / "frames.pcapng"
    row = result(f"bw -c {service} --link {link} -s 1K -n 20 --verify --pkeys 0x8001",
                 "--ip", "2001:db8::fe/120@5", "--capture", capture)
    assert_all_verified(row, 20)
    seen = set(frames(capture, "ipv6.src", "vlan.id", "infiniband.bth.p_key"))
    senders = ["2001:db8::fe", "2001:db8::1"] if service == "RC" else ["2001:db8::fe"]
    assert seen == {(source, "5", str(0x8001)) for source in senders}


def test_the_longest_address():
    row = result("bw -s 1K -n 20 --verify --ip 2001:db8:aaaa:bbbb:cccc:dddd:eeee:fff1/126@4094")
    assert_all_verified(row, 20)


@pytest.mark.parametrize("words", ["bw --op send", "bw --op write", "lat --op write",
                                   "lat --op send", "lat --op read"])
def test_iterations_are_for_each_qp(words):
    row = result(f"{words} -s 3000 -q 7 -n 150 --verify")
    assert row["qps"] == 7
    assert_all_verified(row, 7 * 150)


@pytest.mark.parametrize("op", OPS[:4])
def test_both_ways(op):
    row = result(f"bw --op {op} {size_flag(op, '10K')} -b -q 3 -n 400 --verify")
    assert row["bidirectional"]
    assert_all_verified(row, 2 * 3 * 400)


@pytest.mark.parametrize("depth", [1, 5, 8192])
def test_depth(depth):
    row = result(f"bw -s 100 -t {depth} -n 1003 --verify")
    assert row["depth"] == depth
    assert_all_verified(row, 1003)


@pytest.mark.parametrize("words", ["bw --op write", "lat --op send"])
def test_all_sizes(words):
    rows = results(f"{words} -a -n 3 --verify")
    assert [row["size"] for row in rows] == [2**power for power in range(1, 24)]
    for row in rows:
        assert_all_verified(row, 3)


@pytest.mark.parametrize("words", ["bw -s 0", "bw --op read -s 0", "lat -s 0",
                                   "lat --op write -s 1", "bw --op read -s 20000001"])
def test_extreme_sizes(words):
    assert_all_verified(result(f"{words} -n 3 --verify"), 3)


@pytest.mark.parametrize("words", ["bw --op write -q 2", "bw -b", "lat", "lat --op read"])
def test_duration(words):
    row = result(f"{words} -s 1K -D 0.2 --verify")
    assert row["seconds"] >= 0.2 and row["messages"] > 0
    assert_all_verified(row, row["messages"])


@pytest.mark.parametrize("words, messages", [
    ("bw --op send -s 16K", 300), ("bw --op write -s 16K", 300), ("bw --op read -s 16K", 300),
    ("bw --op fetch-add", 1000), ("lat --op write -s 64K", 20)])
def test_faults_cost_retransmits_and_no_data(words, messages):
    row = result(f"{words} -n {messages} --verify --faults {FAULTS}")
    assert row["retransmits"] > 0
    assert_all_verified(row, messages)


@pytest.mark.parametrize("words", ["bw --op write", "lat", "lat --progress dedicated"])
def test_one_cpu_is_enough(words):
    cpu = min(os.sched_getaffinity(0))
    row = result(f"{words} -n 50 --verify", preexec_fn=lambda: os.sched_setaffinity(0, {cpu}))
    assert row["shared_cpu"]
    assert_all_verified(row, 50)


def test_a_flag_overrides_its_variable():
    variables = {"DPV_PROGRESS": "Caller", "DPV_PORT": "net_null0"}
    assert result("lat -n 5 --link memif", env=variables)["progress"] == "caller"
    assert result("lat -n 5 --link memif --progress auto", env=variables)["progress"] == "auto"
    assert "DPV_PORT" in dpv("lat", env={"DPV_PORT": "host"}, status=2).stderr
