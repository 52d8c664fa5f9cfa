"""What dpv bw and dpv lat print."""
import os
import pty
import re
import select
import signal

import pytest

from tools import DPV, PATIENCE, dpv, finish, result, started

DEFAULTS = {"service": "RC", "op": "send", "link": "memif", "progress": "auto", "mtu": 4096,
            "errors": 0, "lost": 0, "verified": 0, "srq": False, "events": False,
            "transmit_only": False}


def test_bandwidth_json_adds_up():
    row = result("bw -n 500")
    assert row | DEFAULTS | {"size": 65536, "messages": 500} == row
    assert row["retransmits"] >= 0
    assert row["mpps"] == pytest.approx(500 / row["seconds"] / 1e6, rel=1e-4)
    assert row["gbps"] == pytest.approx(500 * 65536 * 8 / row["seconds"] / 1e9, rel=1e-4)


@pytest.mark.parametrize("op, trips", [("send", 2), ("write", 2), ("read", 1), ("fetch-add", 1)])
def test_latency_is_the_right_share_of_the_time(op, trips):
    row = result(f"lat --op {op} -D 0.3")
    assert row | DEFAULTS | {"op": op} == row
    assert 0 < row["min_us"] <= row["p50_us"] <= row["p99_us"] <= row["p999_us"] <= row["max_us"]
    share = row["mean_us"] * trips * row["messages"] / 1e6 / row["seconds"]
    assert share == pytest.approx(1, abs=0.3)


@pytest.mark.parametrize("test, column", [("bw", "Gb/s"), ("lat", "p99.9 us")])
def test_a_table_names_its_conditions(test, column):
    done = dpv(f"{test} --op write -s 2K -m 512 -n 77 --verify --progress caller")
    title, conditions, heading, row = done.stdout.splitlines()
    assert title.startswith("RC RDMA WRITE")
    assert conditions.startswith("link memif, progress caller, MTU 512")
    assert column in heading and heading.endswith("verified")
    assert row.split()[:2] == ["2048", "77"] and row.split()[-1] == "77"
    assert done.stderr == ""


def read_until(terminal, pattern):
    seen = ""
    while not re.search(pattern, seen):
        assert select.select([terminal], [], [], PATIENCE)[0], seen
        seen += os.read(terminal, 4096).decode()
    return seen


def test_a_terminal_shows_progress_and_is_left_clean():
    terminal, far_side = pty.openpty()
    with started(DPV, "bw", "-D", "600", stderr=far_side) as process:
        os.close(far_side)
        read_until(terminal, r"\r +\d+% +[\d.]+ s +[1-9]\d* messages")
        process.send_signal(signal.SIGINT)
        read_until(terminal, r"\r +\rdpv: interrupted by SIGINT")
        finish(process)
    os.close(terminal)


def test_a_pipe_shows_no_progress():
    done = dpv("bw -D 1.3")
    assert done.stderr == "" and len(done.stdout.splitlines()) == 4


def test_results_that_cannot_be_written_are_a_failure():
    with open("/dev/full", "w") as full:
        assert "standard output" in dpv("lat -n 5 --json", stdout=full, status=1).stderr
