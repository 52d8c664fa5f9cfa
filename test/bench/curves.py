"""The plots, with their figures as JSON, and dpverbs beside TCP on the same link."""
import json
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

import plot
from ratios import (LATENCY, Series, compare, is_time, print_json_row, print_table, series,
                    show_progress)
from rig import MTU, Rig, output_of
from veth import Veth, veth_pair

SIZES = [64, 256, 1024, 4096, 16384, 65536]
LOSS_PERCENTS = [0, 0.01, 0.1, 1, 2, 5]
QP_COUNTS = [1, 16, 256, 2000, 20000]
DEPTHS = [32, 2]


@dataclass(frozen=True)
class Curves:
    name: str
    key: str
    title: str
    axis: str
    labels: list[str]
    lines: dict[str, list[Callable[[], float]]]


def by_size(veth: Veth, name: str, key: str, title: str) -> Curves:
    rig, op = veth.rig, "send" if is_time(key) else "write"
    return Curves(name, key, title, "bytes in a message", [str(size) for size in SIZES], {
        "dpverbs, memif": [partial(rig.dpv, key, size, "--op", op) for size in SIZES],
        "dpverbs, host link": [partial(rig.dpv, key, size, "--op", op, "--link", "host")
                               for size in SIZES],
        "bare memif, one frame": [partial(rig.bare_link, size, key)
                                  for size in SIZES if size <= MTU],
        "kernel TCP, veth": [partial(veth.tcp, key, size) for size in SIZES],
        "UCX on TCP, veth": [partial(veth.ucx, key, size) for size in SIZES],
    })


def by_loss(rig: Rig) -> Curves:
    def line(op: str) -> list[Callable[[], float]]:
        return [partial(rig.dpv, "gbps", 65536, "--op", op, "--faults", f"drop={percent}e-2")
                for percent in LOSS_PERCENTS]

    return Curves("loss", "gbps", "Gb/s of 64 KiB messages over memif", "% of frames lost each way",
                  [f"{percent:g}" for percent in LOSS_PERCENTS],
                  {"WRITE": line("write"), "READ": line("read")})


def by_qp_count(rig: Rig) -> Curves:
    def line(depth: int) -> list[Callable[[], float]]:
        return [partial(rig.dpv, "mpps", 64, "--op", "write", "-q", str(count), "-t", str(depth))
                for count in QP_COUNTS]

    return Curves("qps", "mpps", "Million 64 B WRITEs a second over memif", "active QPs",
                  [str(count) for count in QP_COUNTS],
                  {f"{depth} in flight on each": line(depth) for depth in DEPTHS})


def measure(curves: Curves, rounds: int) -> dict[str, list[Series]]:
    """The lines take turns at each point."""
    samples: dict[str, list[list[float]]] = {
        name: [[] for _ in line] for name, line in curves.lines.items()}
    for done in range(rounds):
        show_progress(f"round {done + 1} of {rounds}: plot of {curves.name}")
        for point in range(len(curves.labels)):
            for name, line in curves.lines.items():
                if point < len(line):
                    samples[name][point].append(line[point]())
    return {name: [series(each, curves.key) for each in line] for name, line in samples.items()}


def draw(curves: Curves, rounds: int, folder: Path) -> dict[str, Any]:
    found, path = measure(curves, rounds), folder / f"{curves.name}.svg"
    path.write_text(plot.chart(f"{curves.title}, best of {rounds}", curves.axis, curves.labels, {
        name: [each.best for each in line] for name, line in found.items()}))
    return {"measure": f"plot-{curves.name}", "key": curves.key, "points": curves.labels,
            "lines": {name: [asdict(each) for each in line] for name, line in found.items()},
            "plot": str(path)}


def draw_incast(rig: Rig) -> dict[str, Any]:
    out = output_of([str(rig.build / "test/sim/figures"), "incast-json"])
    runs, path = [json.loads(line) for line in out.splitlines()], rig.build / "incast.svg"
    lines = {}
    for run in runs:
        switch = "marks" if run["marks"] else "drops only"
        lines[f"goodput, {switch}"] = [100 * share for share in run["shares"]]
        lines[f"queue, {switch}"] = [100 * queued / 2**20 for queued in run["backlog_bytes"]]
    ends = [step * runs[0]["interval_us"] // 1000 for step in range(1, len(runs[0]["shares"]) + 1)]
    path.write_text(plot.chart("100-to-1 incast (simulated): % of link and of buffer", "ms",
                               ["" if end % 10 else str(end) for end in ends], lines))
    return {"measure": "plot-incast", "simulated": True, "runs": runs, "plot": str(path)}


def report(rig: Rig, rounds: int, as_json: bool) -> None:
    with veth_pair(rig) as veth:
        rows = [draw(curves, rounds, rig.build) for curves in (
            by_size(veth, "bandwidth", "gbps", "Gb/s of WRITEs, or of a stream"),
            by_size(veth, "latency", LATENCY, "Median half round trip in us"),
            by_loss(rig), by_qp_count(rig))]
    rows = [row | {"progress": rig.progress, "mtu": MTU} for row in [*rows, draw_incast(rig)]]
    show_progress("")
    path = rig.build / "plots.json"
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    if as_json:
        print(path.read_text(), end="")
    else:
        print("\nplots:", *(row["plot"] for row in rows), f"\ntheir figures: {path}")


def report_veth(rig: Rig, rounds: int, as_json: bool) -> None:
    rows = []
    with veth_pair(rig) as veth:
        for name, key, size in ("veth-64k", "gbps", 65536), ("veth-64-lat", LATENCY, 64):
            turns = [(veth.dpv(key, size), veth.tcp(key, size)) for _ in range(rounds)]
            rows.append(compare(name, key, None, [ours for ours, _ in turns], "kernel TCP",
                                [theirs for _, theirs in turns]))
    if not as_json:
        print("\ndpverbs over af_packet and kernel TCP, on one veth pair")
        print_table("kernel TCP", rows)
        return
    for row in rows:
        print_json_row(row, "tcp", {"link": "af_packet", "progress": rig.progress, "mtu": MTU})
