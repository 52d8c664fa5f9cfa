"""The benchmark runs and does its sums. How fast anything is, is not for a test to say."""
import importlib
import json
import os
import sys
from xml.etree import ElementTree

import pytest

from tools import BUILD, ROOT, run

BENCH = [sys.executable, ROOT / "test/bench/bench.py", "--build", BUILD, "--seconds", "0.2"]

pytestmark = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two CPUs")


def test_latency_compares_the_lowest_of_each_side():
    row = json.loads(run(*BENCH, "--rounds", "2", "--json", "send-64-lat").stdout)
    ours, bare = row["dpverbs"]["samples"], row["bare_link"]["samples"]
    assert len(ours) == len(bare) == 2
    assert row["best_ratio"] == pytest.approx(min(ours) / min(bare))
    assert row["median_ratio"] == pytest.approx(sum(ours) / sum(bare))
    assert row["met"] == (row["best_ratio"] <= row["goal"])


def test_the_table_has_goals_only_where_there_are_any():
    lines = run(*BENCH, "--rounds", "1", "write-64k", "rd-send-4k").stdout.splitlines()
    assert lines[0].startswith("link memif, progress caller, MTU 4096")
    assert lines[-5].startswith("write-64k") and ">= 0.75" in lines[-5]
    assert lines[-1].startswith("rd-send-4k") and ">=" not in lines[-1]


def test_unreliable_services_are_compared_with_rc_of_the_same_run():
    out = run(*BENCH, "--rounds", "1", "--json", "send-64", "uc-send-64", "ud-send-64").stdout
    rc, *others = map(json.loads, out.splitlines())
    assert [row["measure"] for row in others] == ["uc-send-64", "ud-send-64"]
    for row in others:
        assert (row["against"], row["rc"], row["goal"]) == ("RC", rc["dpverbs"], 1)
        assert row["best_ratio"] == pytest.approx(row["dpverbs"]["best"] / rc["dpverbs"]["best"])
        assert row["met"] == (row["best_ratio"] >= 1)


def test_a_group_chooses_all_of_its_rows():
    out = run(*BENCH, "--seconds", "0.02", "--rounds", "1", "--json", "srd").stdout
    assert [(row["measure"], row["against"], row["goal"])
            for row in map(json.loads, out.splitlines())] == [
        ("srd-send-4k", "RC", 0.7), ("srd-write-4k", "RC", 0.7), ("srd-send-64-lat", "RC", None)]


def test_two_workers_are_compared_with_one():
    row = json.loads(run(*BENCH, "--rounds", "1", "--json", "two-workers").stdout)
    assert (row["link"], row["progress"], row["goal"]) == ("null", "dedicated", 1.7)
    assert row["best_ratio"] == pytest.approx(row["dpverbs"]["best"] / row["one_worker"]["best"])


def test_the_host_link_is_compared_with_memif():
    row = json.loads(run(*BENCH, "--rounds", "1", "--json", "host-write-64k").stdout)
    assert (row["link"], row["against"], row["goal"]) == ("host", "memif", 1)
    assert row["best_ratio"] == pytest.approx(row["dpverbs"]["best"] / row["memif"]["best"])


def test_the_host_link_is_shown_beside_ucx():
    row = json.loads(run(*BENCH, "--rounds", "1", "--json", "host-vs-ucx").stdout)
    assert (row["link"], row["against"], row["goal"]) == ("host", "UCX sm", None)
    assert row["best_ratio"] == pytest.approx(row["dpverbs"]["best"] / row["ucx"]["best"])


def test_connections_are_counted():
    row = json.loads(run(*BENCH, "--rounds", "2", "--json", "connections").stdout)
    samples = row["dpverbs"]["samples"]
    assert len(samples) == 2 and min(samples) > 0
    assert (row["goal"], row["met"]) == (10000, max(samples) >= 10000)


def test_storage_is_compared_with_nbdkit_and_plotted():
    out = run(*BENCH, "--seconds", "0.02", "--rounds", "1", "--json", "disk").stdout
    *rows, sweep = map(json.loads, out.splitlines())
    assert [(row["measure"], row["link"], row["goal"]) for row in rows] == [
        ("disk-4k", "memif", 3), ("disk-4k-host", "host", None),
        ("disk-1m", "memif", 2), ("disk-1m-host", "host", None)]
    for row in rows:
        assert row["best_ratio"] == pytest.approx(row["dpverbs"]["best"] / row["nbdkit"]["best"])
    assert list(sweep["pieces"]) == [str(1 << power) for power in range(12, 21)]
    assert sweep["pieces"]["65536"] == rows[2]["dpverbs"]
    lines = ElementTree.parse(sweep["plot"]).findall("{*}polyline")
    assert [len(line.get("points").split()) for line in lines] == [9, 9]


@pytest.mark.parametrize("measure, rival, goal", [
    ("read-loss-1", "lossless", 0.7), ("auto-write-64", "caller", 0.9),
    ("20000-qps-t2", "few_qps", 0.5), ("idle-qps", "alone", 0.97)])
def test_a_hard_case_is_compared_with_the_plain_one(measure, rival, goal):
    row = json.loads(run(*BENCH, "--seconds", "0.02", "--rounds", "1", "--json", measure).stdout)
    assert row["best_ratio"] == pytest.approx(row["dpverbs"]["best"] / row[rival]["best"])
    assert (row["goal"], row["met"]) == (goal, row["best_ratio"] >= goal)
    if measure == "idle-qps":
        assert 1024 < row["bytes"] <= 2048


def test_times_are_judged_by_their_lowest():
    out = run(*BENCH, "--seconds", "0.02", "--rounds", "2", "--json", "beside-bulk", "register")
    bulk, register = map(json.loads, out.stdout.splitlines())
    assert bulk["p50_us"]["best"] <= bulk["dpverbs"]["best"] == min(bulk["dpverbs"]["samples"])
    assert bulk["met"] == (bulk["dpverbs"]["best"] <= 50)
    assert register["best_ratio"] == pytest.approx(
        min(register["dpverbs"]["samples"]) / min(register["copy"]["samples"]))


def test_tcp_is_measured_on_the_same_link():
    out = run(*BENCH, "--seconds", "0.02", "--rounds", "1", "--json", "veth").stdout
    rows = list(map(json.loads, out.splitlines()))
    assert [(row["unit"], row["link"]) for row in rows] == [("Gb/s", "af_packet"),
                                                            ("us", "af_packet")]
    for row in rows:
        assert row["best_ratio"] == pytest.approx(row["dpverbs"]["best"] / row["tcp"]["best"])


def test_each_plot_has_the_points_of_its_json():
    # It starts hundreds of programs, one after another.
    out = run(*BENCH, "--seconds", "0.002", "--rounds", "1", "--json", "plots", patience=300).stdout
    assert (BUILD / "plots.json").read_text() == out
    *measured, incast = map(json.loads, out.splitlines())
    assert [len(row["lines"]) for row in measured] == [5, 5, 2, 2]
    for row, counts in [*((row, [len(line) for line in row["lines"].values()]) for row in measured),
                        (incast, [25] * 4)]:
        lines = ElementTree.parse(row["plot"]).findall("{*}polyline")
        assert [len(line.get("points").split()) for line in lines] == counts


def test_simulated_figures_have_no_json():
    assert "simulated has no --json" in run(*BENCH, "--json", "simulated", status=2).stderr


def test_an_unknown_measure():
    assert "choose from write-64k" in run(*BENCH, "warp", status=2).stderr


def test_unmodified_programs_are_compared_with_dpv_and_tcp():
    out = run(*BENCH, "--seconds", "0.002", "--rounds", "1", "--json", "programs").stdout
    *rows, alone = map(json.loads, out.splitlines())
    assert [(row["measure"], row["goal"]) for row in rows] == [
        ("ib_write_bw", 0.85), ("ib_send_lat", 1.15), ("ucx-tag-64k", 3), ("ucx-tag-64-lat", 0.333)]
    for row, rival in zip(rows, ["dpv", "dpv", "ucx_tcp", "ucx_tcp"]):
        assert row["best_ratio"] == pytest.approx(row["dpverbs"]["best"] / row[rival]["best"])
    assert alone["met"] == (alone["dpverbs"]["median"] < 100)


def test_a_perftest_row_counts_though_its_deviation_is_not_a_number(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "test/bench")
    programs = importlib.import_module("programs")
    row = " 64  5005  2.35  50495.78  38.87 \t 193.34 \t -nan \t 2229.38 \t 3013.85\n"
    monkeypatch.setattr(programs.Rig, "call", lambda *_, **__: row)
    assert programs.Rig(BUILD, 0.5).write_lat_us() == 38.87
