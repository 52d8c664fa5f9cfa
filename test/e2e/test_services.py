"""UC and UD, shared receive queues, and waiting by events."""
import pytest

from tools import assert_all_verified, dpv, frames, result, results

UNRELIABLE = ["-c UC", "-c UC --op write", "-c UD"]
MODES = ["auto", "caller", "dedicated"]
FAULTS = "drop=0.02,dup=0.02,reorder=0.02,corrupt=0.02,seed=7"
UC_SEND_ONLY, UC_WRITE_ONLY_IMM, UD_SEND_ONLY = "36", "43", "100"


def size_flag(words):
    return "-s 4001" if "UD" in words else "-s 9001"


@pytest.mark.parametrize("progress", MODES)
@pytest.mark.parametrize("words", UNRELIABLE)
@pytest.mark.parametrize("test, messages", [("bw", 1000), ("lat", 150)])
def test_nothing_is_lost_without_faults(test, messages, words, progress):
    row = result(f"{test} {words} {size_flag(words)} -n {messages} --verify --progress {progress}")
    assert row["service"] == words.split()[1] and not row["transmit_only"]
    assert_all_verified(row, messages)


@pytest.mark.parametrize("progress", MODES)
@pytest.mark.parametrize("words", ["-c UC", "-c UD -b"])
def test_a_stream_never_outruns_the_receives(words, progress):
    row = result(f"bw {words} -s 8 -n 40000 --progress {progress}")
    assert row["messages"] == (80000 if "-b" in words else 40000)
    assert (row["lost"], row["verified"]) == (0, 0)


@pytest.mark.parametrize("words, opcode", [("-c UC", UC_SEND_ONLY), ("-c UD", UD_SEND_ONLY),
                                           ("-c UC --op write", UC_WRITE_ONLY_IMM)])
def test_the_service_reaches_the_wire_and_nothing_comes_back(words, opcode, tmp_path):
    capture = tmp_path / "frames.pcapng"
    result(f"bw {words} -s 64 -n 5 --progress caller --capture", capture)
    assert frames(capture, "ip.src", "infiniband.bth.opcode") == [("192.0.2.1", opcode)] * 10


@pytest.mark.parametrize("words", UNRELIABLE)
def test_both_ways_on_several_qps(words):
    assert_all_verified(result(f"bw {words} -s 3000 -b -q 3 -n 400 --verify"), 2 * 3 * 400)


@pytest.mark.parametrize("words", [*UNRELIABLE, "-c UC --srq", "-c UD --srq -e"])
@pytest.mark.parametrize("test, each", [("bw -b", 500), ("lat", 40)])
def test_loss_is_counted_and_is_no_error(test, each, words):
    row = result(f"{test} {words} {size_flag(words)} -q 3 -n {each} --verify --faults {FAULTS}")
    assert row["messages"] == 3 * each * (2 if "-b" in test else 1)
    assert row["lost"] > 0 and row["verified"] > 0
    assert row["lost"] + row["verified"] == row["messages"]
    assert (row["errors"], row["retransmits"]) == (0, 0)


def test_only_what_is_delivered_counts_as_bandwidth():
    row = result("bw -c UD -s 1000 -n 2000 --faults drop=0.5 --progress caller")
    delivered = row["messages"] - row["lost"]
    assert 0 < delivered < 1200
    assert row["mpps"] == pytest.approx(delivered / row["seconds"] / 1e6, rel=1e-4)
    assert row["gbps"] == pytest.approx(delivered * 8000 / row["seconds"] / 1e9, rel=1e-4)


def test_a_copy_counts_once():
    row = result("bw -c UD -s 64 -n 100 --verify --faults dup=1,drop=0.3")
    assert 0 < row["verified"] == 100 - row["lost"] < 100


@pytest.mark.parametrize("service", ["UC", "UD"])
@pytest.mark.parametrize("test, figure, value", [("bw", "gbps", 0), ("lat", "p50_us", None)])
def test_a_run_that_loses_everything_ends(test, figure, value, service):
    row = result(f"{test} -c {service} -n 5 --verify --faults drop=1")
    assert (row["messages"], row["lost"], row["verified"], row["errors"]) == (5, 5, 0, 0)
    assert row[figure] == value


def test_the_sizes_of_ud_follow_the_mtu():
    assert result("bw -c UD -n 3")["size"] == 4096
    assert result("bw -c UD -n 3 -m 512")["size"] == 512
    rows = results("lat -c UD -a -m 1024 -n 3 --verify")
    assert [row["size"] for row in rows] == [2**power for power in range(1, 11)]
    for row in rows:
        assert_all_verified(row, 3)


@pytest.mark.parametrize("words", ["bw -c UD -s 0", "lat -c UC --op write -s 0",
                                   "bw -c UC --op write -s 3000001", "lat -c UC -s 3000001"])
def test_extreme_sizes(words):
    assert_all_verified(result(f"{words} -n 5 --verify"), 5)


@pytest.mark.parametrize("words", ["bw -c UC -q 2", "bw -c UD -b --srq", "lat -c UD -e"])
def test_duration(words):
    row = result(f"{words} -s 1K -D 0.1 --verify")
    assert row["seconds"] >= 0.1 and row["messages"] > 0
    assert_all_verified(row, row["messages"])


def test_ud_on_each_link(link):
    row = result(f"lat -c UD -s 1024 --link {link} -n 50 --verify")
    assert_all_verified(row, 50)


@pytest.mark.parametrize("service", ["RC", "UC", "UD"])
@pytest.mark.parametrize("test, each", [("bw", 300), ("bw -b", 300), ("lat", 60)])
def test_a_shared_receive_queue(test, each, service):
    row = result(f"{test} -c {service} {size_flag(service)} --srq -q 5 -n {each} --verify")
    assert row["srq"]
    assert_all_verified(row, 5 * each * (2 if "-b" in test else 1))


@pytest.mark.parametrize("progress", MODES)
@pytest.mark.parametrize("words", ["bw", "bw --op read", "bw -c UC --op write", "lat",
                                   "lat -c UD --srq"])
def test_events(words, progress):
    row = result(f"{words} -e -s 3000 -n 200 --verify --progress {progress}")
    assert row["events"]
    assert_all_verified(row, 200)


def test_rc_recovers_with_an_srq_and_events():
    row = result(f"bw -s 16K -q 3 -n 50 --srq --events --verify --faults {FAULTS}")
    assert row["retransmits"] > 0
    assert_all_verified(row, 150)


def test_a_table_shows_losses_in_place_of_retransmits():
    title, conditions, heading, row = dpv(
        "bw -c UD -n 9 --srq -e --faults drop=1").stdout.splitlines()
    assert title == "UD SEND bandwidth"
    assert "shared receive queue, waiting by events" in conditions
    assert (heading.split()[-1], row.split()[-1]) == ("lost", "9")


@pytest.mark.parametrize("service", ["UC", "UD"])
def test_net_null_measures_the_transmit_path_and_says_so(service, tmp_path):
    capture = tmp_path / "frames.pcapng"
    words = f"bw -c {service} --port net_null0 -s 64 -n 20"
    row = result(words, "--capture", capture)
    assert (row["link"], row["transmit_only"], row["messages"]) == ("null", True, 20)
    assert row["gbps"] > 0 and (row["errors"], row["lost"]) == (0, 0)
    assert frames(capture, "ip.dst") == [("192.0.2.2",)] * 40
    assert "transmit path only" in dpv(words).stdout.splitlines()[0]
