"""Random reads through disk.h, against nbdkit's file plugin over loopback TCP.

Both sides read one image on tmpfs at one depth, and have the same two CPUs for their two ends.
"""
import json
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path

import plot
from ratios import (BenchError, Comparison, Series, compare, print_json_row, print_table, series,
                    show_progress)
from rig import environment, private_link, two_cpus

KIB, MIB = 1 << 10, 1 << 20
DEPTH = 32
IMAGE_MIB = 256
DEFAULT_PIECE = 64 * KIB
PIECES = [4 * KIB << doublings for doublings in range(9)]
NBDKIT = "nbdkit"


@dataclass(frozen=True)
class Run:
    link: str  # Or NBDKIT.
    size: int
    piece: int = DEFAULT_PIECE

    @property
    def key(self) -> str:
        return "kiops" if self.size < MIB else "gbps"


@dataclass(frozen=True)
class Measure:
    name: str
    run: Run
    goal: float | None = None

    @property
    def baseline(self) -> Run:
        return Run(NBDKIT, self.run.size)


MEASURES = [
    Measure("disk-4k", Run("memif", 4 * KIB), goal=3),
    Measure("disk-4k-host", Run("host", 4 * KIB)),
    Measure("disk-1m", Run("memif", MIB), goal=2),
    Measure("disk-1m-host", Run("host", MIB)),
]
SWEEP = [Run("memif", MIB, piece) for piece in PIECES]


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


@dataclass(frozen=True)
class Rig:
    build: Path
    folder: Path
    seconds: float
    cpus: str

    @property
    def image(self) -> Path:
        return self.folder / "image"

    def call(self, *command: object, **variables: str) -> str:
        done = subprocess.run(["taskset", "-c", self.cpus, *map(str, command)],
                              env=environment(**variables), stdout=subprocess.PIPE, text=True)
        if done.returncode:
            raise BenchError(f"{command[0]} ended with status {done.returncode}")
        return done.stdout

    def diskbench(self, *words: object, **variables: str) -> str:
        return self.call(self.build / "test/bench/diskbench", *words, **variables)

    @contextmanager
    def server(self, *command: object, **variables: str) -> Iterator["subprocess.Popen[bytes]"]:
        """What it says of its clients is shown only if something fails."""
        log = self.folder / "log"
        with log.open("wb") as errors, subprocess.Popen(
                ["taskset", "-c", self.cpus, *map(str, command)], env=environment(**variables),
                stdout=subprocess.PIPE, stderr=errors) as process:
            try:
                yield process
            except BenchError:
                sys.stderr.write(log.read_text())
                raise
            finally:
                process.kill()

    def dpverbs(self, run: Run) -> float:
        address, controller, host = private_link(run.link)
        with self.server(self.build / "app/dpv", "disk", "serve", self.image, "--read-only",
                         "--piece", run.piece, **controller) as process:
            if not process.stdout or not process.stdout.readline():
                raise BenchError("dpv disk serve did not start")
            out = self.diskbench("read", address, run.size, self.seconds, DEPTH, **host)
        return float(json.loads(out)["iops"])

    def fio(self, port: int, size: int, seconds: float) -> float:
        report = self.folder / "fio.json"
        self.call("fio", "--name=reads", "--ioengine=nbd", f"--uri=nbd://127.0.0.1:{port}",
                  "--rw=randread", f"--bs={size}", f"--iodepth={DEPTH}", "--norandommap",
                  "--gtod_reduce=1", "--time_based", f"--runtime={seconds * 1e6:.0f}us",
                  f"--ramp_time={seconds / 5 * 1e6:.0f}us", "--output-format=json",
                  f"--output={report}")
        text = report.read_text()
        iops = float(json.loads(text[text.index("{"):])["jobs"][0]["read"]["iops"])
        # On a slow machine a short turn may see no read end.
        return iops or self.fio(port, size, seconds * 2)

    def nbdkit(self, size: int) -> float:
        port, ready = free_port(), self.folder / "nbdkit.pid"
        ready.unlink(missing_ok=True)
        with self.server("nbdkit", "--exit-with-parent", "--read-only", "--ipaddr=127.0.0.1",
                         f"--port={port}", f"--pidfile={ready}", "file",
                         self.image) as process:
            while not ready.exists():
                if process.poll() is not None:
                    raise BenchError("nbdkit did not start")
                time.sleep(0.01)
            return self.fio(port, size, self.seconds)

    def sample(self, run: Run) -> float:
        iops = self.nbdkit(run.size) if run.link == NBDKIT else self.dpverbs(run)
        return iops / 1e3 if run.key == "kiops" else iops * run.size * 8 / 1e9


def take_turns(rig: Rig, rounds: int) -> dict[Run, list[float]]:
    paired = [run for measure in MEASURES for run in (measure.baseline, measure.run)]
    samples: dict[Run, list[float]] = defaultdict(list)
    for done in range(rounds):
        show_progress(f"round {done + 1} of {rounds}: disk")
        for run in dict.fromkeys(paired + SWEEP):
            samples[run].append(rig.sample(run))
    show_progress("")
    return samples


def size_name(size: int) -> str:
    return f"{size // MIB}M" if size >= MIB else f"{size // KIB}K"


def draw(sweep: dict[int, Series], path: Path) -> None:
    path.write_text(plot.chart(
        f"Gb/s of 1 MiB reads at depth {DEPTH}, over memif", "bytes in each RDMA piece",
        [size_name(piece) for piece in sweep],
        {"best": [rate.best for rate in sweep.values()],
         "median": [rate.median for rate in sweep.values()]}))


def print_json(rows: list[Comparison], sweep: dict[int, Series], chart: Path) -> None:
    setting = {"progress": "auto", "mtu": 4096, "depth": DEPTH}
    for measure, row in zip(MEASURES, rows):
        print_json_row(row, NBDKIT, setting | {"link": measure.run.link})
    print(json.dumps({"measure": "disk-pieces", "unit": "Gb/s", "link": "memif", **setting,
                      "pieces": {piece: asdict(rate) for piece, rate in sweep.items()},
                      "plot": str(chart)}))


def print_text(rows: list[Comparison], sweep: dict[int, Series], chart: Path) -> None:
    print(f"\nrandom reads of a tmpfs image at depth {DEPTH}, progress auto, MTU 4096: two whole "
          "stacks,\ndisk.h on memif or the host link against fio and nbdkit on loopback TCP")
    print_table(NBDKIT, rows)
    print("\n" + f"{'piece':12}" + "".join(f"{size_name(piece):>8}" for piece in sweep))
    print(f"{'best Gb/s':12}" + "".join(f"{rate.best:8.2f}" for rate in sweep.values()))
    print(f"{'median Gb/s':12}" + "".join(f"{rate.median:8.2f}" for rate in sweep.values()))
    print(f"1 MiB reads on memif, plotted in {chart}")


def report(build: Path, rounds: int, seconds: float, as_json: bool) -> None:
    cpus = ",".join(map(str, two_cpus()))
    with tempfile.TemporaryDirectory(prefix="diskbench-", dir="/dev/shm") as folder:
        rig = Rig(build, Path(folder), seconds, cpus)
        # A container's /dev/shm is often small.
        room = shutil.disk_usage(folder).free // MIB // 2
        rig.diskbench("fill", rig.image, min(IMAGE_MIB, room))
        samples = take_turns(rig, rounds)
    rows = [compare(each.name, each.run.key, each.goal, samples[each.run], NBDKIT,
                    samples[each.baseline]) for each in MEASURES]
    sweep = {run.piece: series(samples[run], run.key) for run in SWEEP}
    chart = build / "disk-pieces.svg"
    draw(sweep, chart)
    (print_json if as_json else print_text)(rows, sweep, chart)
