"""dpv top and DPDK's telemetry, on processes that each have a network namespace to themselves."""
import json
import os
import pty
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import termios
from contextlib import contextmanager
from types import SimpleNamespace

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tools import (BUILD, DPV, ROOT, assert_all_verified, dpv, finish, frames, result, run, started,
                   wait_until, way_to_unshare)

PATIENT = BUILD / "test/monitor/patient"
NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]


@contextmanager
def patient(devices=1, idle=0, prefix=None, **env):
    with started(*prefix or way_to_unshare(), PATIENT, devices, idle, env=env) as process:
        waiting, failed, busy = map(int, process.stdout.readline().split())
        yield SimpleNamespace(pid=process.pid, waiting=waiting, failed=failed, busy=busy)
        assert process.poll() is None, process.stderr.read()


@pytest.fixture(scope="module")
def usual():
    with patient(idle=100) as process:
        yield process


def beside(pid):
    """The words that run a command in a process's network namespace."""
    return ["nsenter", "-t", pid, "-n", *(["-U", "--preserve-credentials"] if os.geteuid() else [])]


def qps(pid):
    return {qp["qp_num"]: qp for qp in result(f"top {pid}")["devices"][-1]["qps"]}


def await_connection(pid):
    def is_connected():
        with started(DPV, "top", pid, "--json") as top:
            return '"RTS"' in finish(top).stdout
    wait_until(is_connected)


@pytest.mark.parametrize("mode", ["auto", "caller", "dedicated"])
def test_json_tells_what_each_qp_waits_for(mode):
    with patient(DPV_PROGRESS=mode) as process:
        wait_until(lambda: qps(process.pid)[process.waiting]["waiting_for"] == "peer_receive")
        report = result(f"top {process.pid}")
    [device] = report["devices"]
    assert (report["pid"], report["name"]) == (process.pid, "patient")
    assert (device["port"], device["progress"], device["qp_count"]) == ("host", mode, 6)
    assert device["counters"]["qp_errors"] == device["workers"][0]["counters"]["qp_errors"] == 2
    by_number = {qp["qp_num"]: qp for qp in device["qps"]}
    waiting, failed = by_number[process.waiting], by_number[process.failed]
    assert (waiting["type"], waiting["state"], waiting["posted_sends"]) == ("RC", "RTS", 1)
    assert waiting["error"] is None and waiting["counters"]["rx_bad_qkey"] == 0
    assert by_number[waiting["peer_qp_num"]]["counters"]["tx_rnr_naks"] > 0
    assert failed["state"] == "ERR" and "R_Key is wrong" in failed["error"]


def test_every_qp_is_listed_once():
    with patient(idle=5000) as process:
        [device] = result(f"top {process.pid}")["devices"]
    assert [qp["qp_num"] & 0x3ffff for qp in device["qps"]] == list(range(2, 5008))


def test_the_table_puts_trouble_first_and_has_rates(usual):
    out = dpv(f"top {usual.pid} -n 1 -i 0.5").stdout
    rows = [line.split() for line in out.splitlines() if line.startswith("  0x")]
    assert f"patient[{usual.pid}] device 0: host 127.0.0.1, active," in out
    assert len(rows) == 106 and "\033" not in out
    numbers = [int(row[0], 16) for row in rows]
    assert set(numbers[:2]) == {usual.failed, usual.failed + 1} and "R_Key is wrong" in out
    assert {row[-1] for row in rows[2:4]} == {"peer_receive", "receive"}
    assert set(numbers[4:6]) == {usual.busy, usual.busy + 1}


def test_a_duration_cuts_the_interval_short(usual):
    assert dpv(f"top {usual.pid} -D 50ms -i 10min").stdout.count(f"patient[{usual.pid}]") == 1


def test_rates_follow_the_counters():
    with started(*way_to_unshare(), DPV, "bw", "--port", "net_null", "-c", "UD", "-D", "60") as bw:
        await_connection(bw.pid)
        before = result(f"top {bw.pid}")["devices"][0]["counters"]
        out = dpv(f"top {bw.pid} -n 1 -i 0.5").stdout
        after = result(f"top {bw.pid}")["devices"][0]["counters"]
    gbps, mpps = map(float, re.search(r"tx ([\d.]+) Gb/s ([\d.]+) Mpps", out).groups())
    moved = {name: after[name] - before[name] for name in after}
    frame_len = moved["tx_bytes"] / moved["tx_frames"]
    assert gbps > 0 and gbps / 8 / frame_len * 1e3 == pytest.approx(mpps, abs=0.001)
    assert gbps * 1e9 / 8 * 0.5 <= moved["tx_bytes"]


def test_on_a_terminal_it_redraws_and_fits(usual):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 120))
    run(DPV, "top", usual.pid, "-n", "2", "-i", "10ms", stdout=theirs)
    out = ""
    while out.count(" more") < 2:
        out += os.read(ours, 1 << 16).decode()
    screens = out.split("\033[H\033[J")[1:]
    assert len(screens) == 2 and all(screen.count("\n") < 24 for screen in screens)


def test_prometheus_reads_the_text(usual):
    out = dpv(f"top {usual.pid} --prometheus").stdout
    families = list(text_string_to_metric_families(out))
    by_name = {family.name: family for family in families}
    assert len(by_name) == len(families)
    [errors] = by_name["dpverbs_device_qp_errors"].samples
    assert (errors.labels, errors.value) == ({"pid": str(usual.pid), "device": "0"}, 2)
    assert by_name["dpverbs_worker_rx_bad_icrc"].documentation == "dropped: wrong ICRC"
    [refused] = by_name["dpverbs_qp_rx_rnr_naks"].samples
    assert refused.labels["qp_num"] == str(usual.waiting)
    [info] = by_name["dpverbs_device_info"].samples
    assert (info.labels["name"], info.labels["state"]) == ("patient", "active")
    assert by_name["dpverbs_device_qps"].samples[0].value == 106
    assert {each.labels["qp_num"]: each.labels.get("peer_qp_num") for each in
            by_name["dpverbs_qp_info"].samples}[str(usual.busy)] == str(usual.busy + 1)
    assert sum(each.labels["state"] == "ERR" for each in by_name["dpverbs_qp_info"].samples) == 2


def test_the_manual_lists_every_counter_and_wait(usual):
    manual = (ROOT / "doc/monitoring.md").read_text()
    families = text_string_to_metric_families(dpv(f"top {usual.pid} --prometheus").stdout)
    per_qp = qps(usual.pid)[usual.busy]["counters"]
    rows = {f"| `{name}` | {'yes' if name in per_qp else ''} | {family.documentation} |"
            for family in families if family.type == "counter"
            and (name := family.name.removeprefix("dpverbs_device_")) != family.name}
    assert rows == set(re.findall(r"^\| `\w+` \| (?:yes)? \| .*", manual, re.M))
    for wait in re.findall(r"X\((\w+), +\\?\s*\"", (ROOT / "lib/transport/wait.h").read_text()):
        assert f"| `{wait}` |" in manual


def test_a_qp_is_dumped_with_its_events(usual):
    out = dpv(f"top {usual.pid} --qp {usual.failed + 1:#x}").stdout
    assert "is in ERR" in out and re.search(r"refused: WRITE_ONLY .* R_Key 0x1234", out)
    assert "no QP 0x000999" in dpv(f"top {usual.pid} --qp 0x999", status=1).stderr


def test_without_an_id_it_shows_all_and_acts_on_none():
    with patient() as first, patient(devices=2, prefix=beside(first.pid)) as second:
        top = [*beside(first.pid), DPV, "top"]
        reports = [json.loads(line) for line in run(*top, "--json").stdout.splitlines()]
        assert {each["pid"]: len(each["devices"]) for each in reports} == {first.pid: 1,
                                                                           second.pid: 2}
        assert "name one by its id" in run(*top, "--qp", "2", status=2).stderr
        assert "--device" in dpv(f"top {second.pid} --qp {second.busy}", status=2).stderr
        assert "in RTS" in dpv(f"top {second.pid} --qp {second.busy} --device 1").stdout
        assert "no device 7" in dpv(f"top {second.pid} --qp 2 --device 7", status=1).stderr
        os.kill(second.pid, signal.SIGSTOP)
        done = run(*top, "--json")
        assert json.loads(done.stdout)["pid"] == first.pid and "is it stopped" in done.stderr


@contextmanager
def capturing(pid, path):
    with started(DPV, "top", pid, "--capture", path) as top:
        assert top.stdout.readline().startswith("capturing device 0"), top.stderr.read()
        wait_until(lambda: path.stat().st_size > 2000)
        yield top


@pytest.mark.parametrize("end", [signal.SIGINT, signal.SIGKILL])
def test_a_capture_lasts_as_long_as_its_command(usual, tmp_path, end):
    path, other = tmp_path / "live.pcapng", tmp_path / "other.pcapng"
    other.write_text("precious")
    with capturing(usual.pid, path) as top:
        assert "already" in dpv(f"top {usual.pid} --capture {other}", status=1).stderr
        assert other.read_text() == "precious"
        top.send_signal(end)
        assert finish(top).returncode == (0 if end == signal.SIGINT else -end)
    dpv(f"top {usual.pid} --capture {other} -D 10ms")
    assert ("10", f"{usual.busy + 1:#08x}") in frames(path, "infiniband.bth.opcode",
                                                      "infiniband.bth.destqp")


def test_an_old_capture_file_becomes_private(usual, tmp_path):
    path = tmp_path / f"{usual.pid}.pcapng"
    path.write_text("old")
    path.chmod(0o644)
    dpv(f"top {usual.pid} --capture {tmp_path}/%p.pcapng -D 10ms")
    assert path.stat().st_mode & 0o777 == 0o600 and path.read_bytes()[:4] == b"\n\r\r\n"


def test_a_capture_that_failed_changes_no_file(tmp_path):
    old, new = tmp_path / "old", tmp_path / "new"
    old.write_text("precious")
    with patient() as process:
        assert "no device 7" in dpv(f"top {process.pid} --capture {new} --device 7",
                                    status=1).stderr
        os.kill(process.pid, signal.SIGSTOP)
        assert "stopped" in dpv(f"top {process.pid} --capture {old} --device 0", status=1).stderr
        os.kill(process.pid, signal.SIGCONT)
        assert qps(process.pid)
    assert old.read_text() == "precious" and not new.exists()


def test_two_devices_do_not_share_a_capture_file(tmp_path):
    path = tmp_path / "both.pcapng"
    with (patient(devices=2) as process, patient() as other,
          started(DPV, "top", process.pid, "--capture", path, "--device", 0) as top):
        assert top.stdout.readline(), top.stderr.read()
        done = dpv(f"top {process.pid} --capture {path} --device 1 -D 1ms", status=1)
        assert "another device of this process" in done.stderr
        assert "another process" in dpv(f"top {other.pid} --capture {path} -D 1ms", status=1).stderr


def test_watching_and_capturing_harm_no_byte(tmp_path):
    words = "bw --op write -s 2K -D 1.5 -q 4 --verify --progress caller --json".split()
    with started(*way_to_unshare(), DPV, *words) as bw:
        await_connection(bw.pid)
        with started(DPV, "top", bw.pid, "-i", "5ms", stdout=subprocess.DEVNULL) as top:
            dpv(f"top {bw.pid} --capture {tmp_path}/x -D 10ms")
            row = json.loads(finish(bw).stdout)
            assert finish(top).returncode == 0
    assert row["messages"] > 0
    assert_all_verified(row, row["messages"])


@pytest.mark.parametrize("words, status, cause", [
    ("--json --prometheus", 2, "choose one of"),
    ("--json -n 1", 2, "for the live table"),
    ("--device 0", 2, "goes with"),
    ("3", 2, "name one process"),
    ("--qp zero", 2, "--qp takes"),
    ("--capture /dev/null", 2, "a regular file"),
    ("--capture /nonexistent/x", 1, "cannot create"),
])
def test_mistakes_are_named(usual, words, status, cause):
    assert cause in dpv(f"top {usual.pid} {words}", status=status).stderr


def test_processes_that_cannot_be_seen():
    assert "no process 2147483647" in dpv("top 2147483647", status=1).stderr
    assert "no process has" in run(*way_to_unshare(), DPV, "top", "-n1", "-i1ms").stdout
    with patient(DPV_MONITOR="off") as process:
        assert "DPV_MONITOR=off" in dpv(f"top {process.pid}", status=1).stderr


CLIENT = r"""
import re, socket, sys
name = re.search(r"@(dpverbs-monitor/\w+)", open("/proc/net/unix").read())[1]
for request in sys.argv[1:]:
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as client:
        client.connect("\0" + name)
        try:
            client.send(request.encode())
            print(client.recv(1000).decode() or "closed")
        except ConnectionError:
            print("closed")
"""


def ask(pid, *requests, user=()):
    return run(*beside(pid), *user, sys.executable, "-c", CLIENT, *requests).stdout.splitlines()


def test_bad_requests_are_refused(usual):
    requests = ["nonsense", "dump", "dump 0 99999999999999999999", "capture 0 x", "x" * 5000, " "]
    assert not {"ok", "closed"} & set(ask(usual.pid, *requests))
    assert ask(usual.pid, "stop", "report") == ["ok", "ok"]


@pytest.mark.skipif(os.geteuid(), reason="only root can start another user's process")
def test_another_user_is_told_nothing(usual):
    assert ask(usual.pid, "report", user=NOBODY) == ["closed"]


@pytest.mark.skipif(os.geteuid(), reason="only root can start another user's process")
def test_nobody_in_a_user_namespace_is_not_everybody():
    owner, stranger = (["setpriv", f"--reuid={user}", f"--regid={user}", "--clear-groups"]
                       for user in (1234, 4321))
    # The checkout may be one that only root can enter.
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        os.chmod(folder, 0o755)
        for file in PATIENT, *BUILD.glob("lib/libdpverbs.so.?"):
            shutil.copy(file, folder)
        command = ["unshare", "-n", *owner, "unshare", "-U", f"{folder}/patient", 1, 0]
        with started(*command, env={"LD_LIBRARY_PATH": folder}) as process:
            assert process.stdout.readline(), process.stderr.read()
            assert ask(process.pid, "report", user=stranger) == ["closed"]
            assert ask(process.pid, "report", user=owner) == ["ok"]


def test_dpdk_telemetry_has_the_same_figures():
    with (tempfile.TemporaryDirectory(dir="/tmp") as folder,
          patient(idle=600, DPV_PORT="net_null", RUNTIME_DIRECTORY=folder) as process):
        commands = ["list", "device,0", "worker,0,0", "qp_list,0", "qp_list,0,514",
                    f"qp,0,{process.failed:#x}", "qp,0,1", "qp,0", "worker,0,1", "device,1",
                    "device,0,0", "device"]
        with started(sys.executable, "/usr/bin/dpdk-telemetry.py", "-f", f"dpverbs-{process.pid}",
                     env={"RUNTIME_DIRECTORY": folder}, stdin=subprocess.PIPE) as client:
            out, _ = client.communicate("".join(f"/dpverbs/{each}\n" for each in commands))
        failed = qps(process.pid)[process.failed]
    answers = [next(iter(json.loads(line).values())) for line in out.splitlines()]
    devices, device, worker, first, rest, qp, *refused = answers
    assert devices == [0] and (device["driver"], device["qp_count"]) == ("net_null", 606)
    assert device["qp_errors"] == worker["qp_errors"] == 2
    assert first + rest == list(range(2, 608))
    assert qp["state"] == "ERR" and failed["counters"].items() <= qp.items()
    assert refused == [None] * 6
