"""Unmodified programs under `dpv run` on the host link: perftest against dpv's own tools, and UCX
over dpverbs against UCX over loopback TCP. Each end has one CPU.
"""
import json
import re
import subprocess
from collections import defaultdict
from collections.abc import Callable
from dataclasses import asdict, dataclass
from itertools import groupby
from pathlib import Path

from ratios import (LATENCY, BenchError, compare, print_json_row, print_table, series,
                    show_progress, verdict)
from rig import MEET_OVER_TCP, environment, two_cpus
from ucx import gbps_of

WRITE_LAT_GOAL_US = 100
SETTING = {"link": "host", "progress": "auto", "mtu": 4096}
BASELINE_KEYS = {"dpv bw, lat": "dpv", "UCX on TCP": "ucx_tcp"}

# After a long pause perftest's deviation, which follows the columns that we use, is not a number.
ROW = r"^(?:Final:)?((?:\s+[\d.]+){5}(?:\s+(?:[\d.]+|-?nan))*)\s*$"


@dataclass(frozen=True)
class Rig:
    build: Path
    seconds: float

    def call(self, *command: str, **variables: str) -> str:
        return subprocess.run(["unshare", "-Urn", *command], env=environment(**variables),
                              text=True, cwd=self.build, stdout=subprocess.PIPE).stdout

    def count(self, a_second: int) -> int:
        """These programs take a count, and no short duration."""
        return int(a_second * self.seconds) + 5

    def last_row(self, server: str, client: str, **variables: str) -> list[float]:
        cpus = map(str, two_cpus())
        out = self.call("sh", "-c", MEET_OVER_TCP, "sh", *cpus, server, client, **variables)
        if not (rows := re.findall(ROW, out, re.M)):
            raise BenchError(f"{client} gave no result")
        return [float(word) for word in rows[-1].split()]

    def perftest(self, words: str, a_second: int) -> list[float]:
        command = f"app/dpv run {words} -F -n {self.count(a_second)}"
        return self.last_row(command, f"{command} 127.0.0.1")

    def ucx(self, transport: str, words: str, a_second: int) -> list[float]:
        command = ("" if transport == "tcp" else "app/dpv run ") + "ucx_perftest"
        count = self.count(a_second)
        return self.last_row(command, f"{command} 127.0.0.1 {words} -n {count} -w {count // 5}",
                             UCX_TLS=transport)

    def dpv(self, words: str, key: str) -> float:
        out = self.call("app/dpv", *words.split(), "--link", "host", "-D", str(self.seconds),
                        "--json")
        if not out or json.loads(out)["errors"]:
            raise BenchError(f"dpv {words} failed")
        return float(json.loads(out)[key])

    def ucx_gbps(self, transport: str) -> float:
        return gbps_of(self.ucx(transport, "-t tag_bw -s 65536", 40000))

    def ucx_us(self, transport: str) -> float:
        return self.ucx(transport, "-t tag_lat -s 64", 60000)[1]

    def write_lat_us(self) -> float:
        return self.perftest("ib_write_lat -s 64", 10000)[4]


@dataclass(frozen=True)
class Measure:
    name: str
    key: str
    goal: float
    ours: Callable[[Rig], float]
    against: str
    theirs: Callable[[Rig], float]


MEASURES = [
    Measure("ib_write_bw", "gbps", 0.85,
            lambda rig: rig.perftest("ib_write_bw -s 65536 -N --report_gbits", 80000)[3],
            "dpv bw, lat", lambda rig: rig.dpv("bw --op write -s 64K", "gbps")),
    Measure("ib_send_lat", LATENCY, 1.15, lambda rig: rig.perftest("ib_send_lat -s 64", 500000)[4],
            "dpv bw, lat", lambda rig: rig.dpv("lat -s 64", LATENCY)),
    Measure("ucx-tag-64k", "gbps", 3, lambda rig: rig.ucx_gbps("rc_v"),
            "UCX on TCP", lambda rig: rig.ucx_gbps("tcp")),
    Measure("ucx-tag-64-lat", LATENCY, 0.333, lambda rig: rig.ucx_us("rc_v"),
            "UCX on TCP", lambda rig: rig.ucx_us("tcp")),
]


def report_write_lat(samples: list[float], as_json: bool) -> None:
    latency = series(samples, LATENCY)
    met = latency.median < WRITE_LAT_GOAL_US
    if as_json:
        print(json.dumps({"measure": "ib_write_lat", "unit": "us", "dpverbs": asdict(latency),
                          "goal": WRITE_LAT_GOAL_US, "met": met} | SETTING))
    else:
        print(f"\nib_write_lat, us: best {latency.best:.1f}, median {latency.median:.1f}  "
              f"< {WRITE_LAT_GOAL_US}: {verdict(met)}")


def report(build: Path, rounds: int, seconds: float, as_json: bool) -> None:
    rig = Rig(build, seconds)
    ours: dict[str, list[float]] = defaultdict(list)
    theirs: dict[str, list[float]] = defaultdict(list)
    for done in range(rounds):
        show_progress(f"round {done + 1} of {rounds}: programs")
        for measure in MEASURES:
            theirs[measure.name].append(measure.theirs(rig))
            ours[measure.name].append(measure.ours(rig))
        ours["ib_write_lat"].append(rig.write_lat_us())
    show_progress("")
    rows = [compare(each.name, each.key, each.goal, ours[each.name], each.against,
                    theirs[each.name]) for each in MEASURES]
    if as_json:
        for row in rows:
            print_json_row(row, BASELINE_KEYS[row.against], SETTING)
    else:
        print("\nunmodified programs under dpv run: link host, progress auto, MTU 4096")
        for against, group in groupby(rows, lambda row: row.against):
            print_table(against, list(group))
    report_write_lat(ours["ib_write_lat"], as_json)
