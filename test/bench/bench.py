"""Measure dpverbs against the bare memif link that it runs on, with one core for each end.
Loss, many QPs and auto mode are measured against the plain case, and plotted beside TCP and UCX.
Other services are measured against RC at the same size instead, two workers against one, and the
host link against memif and UCX's shared memory. Storage is measured against nbdkit over TCP,
Ethernet on its own, and unmodified programs against dpv's tools and UCX over TCP.

Where a virtual machine's CPUs sit changes from minute to minute, so the two sides of each ratio
take turns, and the goal is judged on best against best. Run it on an otherwise idle machine.
"""
import argparse
import json
import sys
from collections import defaultdict
from dataclasses import asdict, dataclass, replace
from itertools import groupby
from pathlib import Path

import curves
import disk
import neighbours
import net
import programs
import ucx
from ratios import (LATENCY, BenchError, Comparison, compare, print_json_row, print_table, series,
                    show_progress, verdict)
from rig import MTU, Rig, output_of, two_cpus

CONNECTIONS = "connections"
CONNECTIONS_GOAL = 10000
SIMULATED = "simulated"
SERVICES = {"disk": disk.report, "net": net.report, "programs": programs.report}
ON_RIG = {"idle-qps": neighbours.report_idle, "beside-bulk": neighbours.report_bulk,
          "register": neighbours.report_register, "veth": curves.report_veth,
          "plots": curves.report}
BARE_LINK = "bare link"
UCX = "UCX sm"
BASELINE_KEYS = {BARE_LINK: "bare_link", "RC": "rc", "one worker": "one_worker", UCX: "ucx",
                 "WRITE": "write", "its median": "median", "16 QPs": "few_qps"}


@dataclass(frozen=True)
class Run:
    op: str
    size: int
    key: str
    service: str = "RC"
    flags: str = ""
    link: str = "memif"
    workers: int = 0  # On net_null, if there are any.


@dataclass(frozen=True)
class Measure:
    group: str
    name: str
    run: Run
    goal: float | None
    against: str
    baseline: Run


def on_link(name: str, run: Run, goal: float | None = None, group: str = "rc") -> Measure:
    """The bare link's frames have the same payload."""
    return Measure(group, name, run, goal, BARE_LINK,
                   Run("", min(run.size, MTU), run.key, BARE_LINK))


def beside_rc(service: str, name: str, run: Run, goal: float | None = None) -> Measure:
    return Measure(service.lower(), f"{service.lower()}-{name}", replace(run, service=service),
                   goal, "RC", run)


def with_flags(group: str, name: str, run: Run, flags: str, goal: float, against: str,
               usual: str = "") -> Measure:
    return Measure(group, name, replace(run, flags=flags), goal, against, replace(run, flags=usual))


WRITE_64K, SEND_64K, READ_64K = (Run(op, 65536, "gbps") for op in ("write", "send", "read"))
WRITE_4K, SEND_4K = (Run(op, 4096, "gbps") for op in ("write", "send"))
WRITE_64, SEND_64 = (Run(op, 64, "mpps") for op in ("write", "send"))
PING_64 = Run("send", 64, LATENCY)
HOST_64K = replace(WRITE_64K, link="host")
INTO_NULL = Run("send", 1 << 20, "gbps", "UC", link="null", workers=1)

MEASURES = [
    on_link("write-64k", WRITE_64K, 0.75),
    on_link("write-64", WRITE_64, 0.6),
    on_link("send-64", SEND_64, 0.5),
    on_link("send-64-lat", PING_64, 1.6),
    Measure("rc", "send-64-p99", replace(PING_64, key="p99_us"), 2, "its median", PING_64),
    Measure("rc", "send-64k", SEND_64K, 0.9, "WRITE", WRITE_64K),
    Measure("rc", "read-64k", READ_64K, 0.9, "WRITE", WRITE_64K),
    *(with_flags("auto", f"auto-{name}", run, "--progress auto", goal, "caller",
                 "--progress caller")
      for name, run, goal in [("write-64k", WRITE_64K, 0.9), ("write-64", WRITE_64, 0.9),
                              ("send-64-lat", PING_64, 1.11)]),
    *(with_flags("loss", f"{run.op}-loss-{percent}", run, f"--faults drop={percent / 100}", goal,
                 "lossless")
      for run in (WRITE_64K, READ_64K) for percent, goal in [(0.1, 0.93), (1, 0.7)]),
    *(with_flags("qps", f"20000-qps-t{depth}", WRITE_64, f"-q 20000 -t {depth}", 0.5, "16 QPs",
                 f"-q 16 -t {depth}") for depth in (32, 2)),
    beside_rc("UC", "write-64k", WRITE_64K, 1),
    beside_rc("UC", "send-64k", SEND_64K, 1),
    beside_rc("UC", "send-64", SEND_64, 1),
    beside_rc("UC", "send-64-lat", PING_64, 1),
    beside_rc("UD", "send-4k", SEND_4K, 1),
    beside_rc("UD", "send-64", SEND_64, 1),
    beside_rc("UD", "send-64-lat", PING_64, 1),
    *(beside_rc(service, name, run, goal if run != PING_64 else None)
      for name, run in [("send-4k", SEND_4K), ("write-4k", WRITE_4K), ("send-64-lat", PING_64)]
      for service, goal in [("XRC", 0.9), ("SRD", 0.7), ("RD", None)]),
    Measure("workers", "two-workers", replace(INTO_NULL, workers=2), 1.7, "one worker", INTO_NULL),
    on_link("host-vs-link", HOST_64K, 1, "host"),
    Measure("host", "host-write-64k", HOST_64K, 1, "memif", WRITE_64K),
    Measure("host", "host-vs-ucx", HOST_64K, None, UCX, replace(WRITE_64K, service=UCX)),
]


def sample(rig: Rig, run: Run) -> float:
    if run.service == BARE_LINK:
        return rig.bare_link(run.size, run.key)
    if run.service == UCX:
        return ucx.put_gbps(run.size, rig.seconds, rig.cpus)
    flags = ["--link", run.link, *run.flags.split()]
    if run.workers:
        # There is no third core, so the poster fills deep queues and then sleeps.
        flags = ["--port", "net_null0", "--progress", "dedicated", "-e", "-q", "2", "-t", "256",
                 "--cpus", ",".join(map(str, rig.cpus[:run.workers]))]
    return rig.dpv(run.key, run.size, "-c", run.service, "--op", run.op, *flags)


def run_rounds(rig: Rig, measures: list[Measure], rounds: int) -> list[Comparison]:
    samples: dict[Run, list[float]] = defaultdict(list)
    for done in range(rounds):
        for measure in measures:
            show_progress(f"round {done + 1} of {rounds}: {measure.name}")
            for run in (measure.baseline, measure.run):
                if len(samples[run]) == done:
                    samples[run].append(sample(rig, run))
    show_progress("")
    return [compare(each.name, each.run.key, each.goal, samples[each.run], each.against,
                    samples[each.baseline]) for each in measures]


def print_json(measure: Measure, row: Comparison, progress: str) -> None:
    if measure.group in ("workers", "auto"):
        progress = "dedicated" if measure.run.workers else "auto"
    print_json_row(row, BASELINE_KEYS.get(row.against, row.against),
                   {"link": measure.run.link, "progress": progress, "mtu": MTU})


def report_connections(rig: Rig, rounds: int, as_json: bool) -> None:
    rate = series([rig.program(CONNECTIONS, rig.seconds) for _ in range(rounds)], CONNECTIONS)
    met = rate.best >= CONNECTIONS_GOAL
    if as_json:
        print(json.dumps({"measure": CONNECTIONS, "unit": "/s", "dpverbs": asdict(rate),
                          "goal": CONNECTIONS_GOAL, "met": met, "link": "host",
                          "progress": rig.progress}))
    else:
        print(f"\nconnections a second on the host link: best {rate.best:.0f}, median "
              f"{rate.median:.0f}  >= {CONNECTIONS_GOAL}: {verdict(met)}")


def report_simulated(rig: Rig) -> None:
    for part in "state", "paths", "incast", "fat-tree":
        show_progress(f"simulating: {part}")
        print("\n" + output_of([str(rig.build / "test/sim/figures"), part]), end="", flush=True)


def parse_arguments() -> argparse.Namespace:
    names = [measure.name for measure in MEASURES] + [CONNECTIONS, *ON_RIG, *SERVICES, SIMULATED]
    groups = list(dict.fromkeys(measure.group for measure in MEASURES))
    parser = argparse.ArgumentParser(prog="./run bench", description=__doc__)
    parser.add_argument("measures", nargs="*", metavar="MEASURE", type=str.lower,
                        help=f"any of {', '.join(names)}; or of the groups {', '.join(groups)} "
                        "(default: all)")
    parser.add_argument("--rounds", type=int, default=10, help="turns of each side (default: 10)")
    parser.add_argument("--seconds", type=float, default=0.5, help="of each turn (default: 0.5)")
    parser.add_argument("--progress", type=str.lower, choices=["auto", "caller", "dedicated"],
                        default="caller", help="dpverbs' progress mode, but for "
                        f"{', '.join(SERVICES)} (default: caller)")
    parser.add_argument("--json", action="store_true", help="print one object for each measure")
    parser.add_argument("--build", type=Path, default=Path(__file__).parents[2] / "build",
                        help="the build folder")
    args = parser.parse_args()
    if unknown := set(args.measures) - {*names, *groups}:
        parser.error(f"no measure is called {', '.join(sorted(unknown))}: "
                     f"choose from {', '.join(names + groups)}")
    if args.json and SIMULATED in args.measures:
        parser.error(f"{SIMULATED} has no --json")
    if args.rounds < 1 or not 0.001 <= args.seconds <= 3600:
        parser.error("--rounds must be at least 1, and --seconds from 0.001 to 3600")
    return args


def main() -> None:
    args = parse_arguments()
    cpus = two_cpus()
    if len(cpus) < 2:
        raise BenchError("two CPUs are needed, one for each end")
    measures = [each for each in MEASURES
                if {each.name, each.group} & set(args.measures) or not args.measures]
    if measures and not args.json:
        print(f"link memif, progress {args.progress}, MTU {MTU}, CPUs {cpus[0]} and {cpus[1]}, "
              f"{args.rounds} rounds of {args.seconds:g} s", flush=True)
    rig = Rig(args.build, args.seconds, args.progress, cpus)
    comparisons = run_rounds(rig, measures, args.rounds)
    if args.json:
        for measure, row in zip(measures, comparisons):
            print_json(measure, row, args.progress)
    else:
        for against, rows in groupby(comparisons, lambda row: row.against):
            print_table(against, list(rows))
    if CONNECTIONS in args.measures or not args.measures:
        report_connections(rig, args.rounds, args.json)
    for name, report_on_rig in ON_RIG.items():
        if name in args.measures or not args.measures:
            report_on_rig(rig, args.rounds, args.json)
    for name, report in SERVICES.items():
        if name in args.measures or not args.measures:
            report(args.build, args.rounds, args.seconds, args.json)
    if SIMULATED in args.measures or not (args.measures or args.json):
        report_simulated(rig)


if __name__ == "__main__":
    try:
        main()
    except (BenchError, OSError) as error:
        sys.exit(f"bench: {error}")
    except KeyboardInterrupt:
        sys.exit("bench: interrupted")
