"""Frames a second through net.h, and iperf3 through the tap: from a host to a controller, and on to
a second host. All the processes share two CPUs.
"""
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections import defaultdict
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from pathlib import Path

from ratios import UNITS, BenchError, series, show_progress
from rig import environment, private_link, two_cpus

PATH_MTU = 4096
PROGRESS = "auto"
SUBNET = "203.0.113."
NEW_NAMESPACE = ["unshare", "-Urn"]


@dataclass(frozen=True)
class Measure:
    name: str
    link: str
    mtu: int = 1500
    size: int = 0  # Of a frame. Without one, it is iperf3.

    @property
    def key(self) -> str:
        return "mpps" if self.size else "gbps"


MEASURES = [
    Measure("net-64", "memif", size=64),
    Measure("net-1514", "memif", size=1514),
    Measure("net-64-host", "host", size=64),
    Measure("net-1514-host", "host", size=1514),
    Measure("net-tap", "host"),
    Measure("net-tap-jumbo", "host", mtu=9000),
]


class Rig(ExitStack):
    """The processes of one sample. What they say is shown only if something fails."""

    def __init__(self, build: Path) -> None:
        super().__init__()
        self.build = build
        self.log = self.enter_context(tempfile.TemporaryFile("a+"))
        self.pin = ["taskset", "-c", ",".join(map(str, two_cpus()))]
        self.variables = environment(PATH=os.environ.get("PATH", os.defpath) + ":/usr/sbin:/sbin",
                                     DPV_PROGRESS=PROGRESS)

    def failure(self, command: tuple[object, ...]) -> BenchError:
        self.log.seek(0)
        sys.stderr.write(self.log.read())
        return BenchError(f"this failed: {' '.join(map(str, command))}")

    def call(self, *command: object, **variables: str) -> str:
        done = subprocess.run([*self.pin, *map(str, command)], env=self.variables | variables,
                              stdout=subprocess.PIPE, stderr=self.log, text=True)
        if done.returncode:
            raise self.failure(command)
        return done.stdout

    def start(self, ready: str, *command: object, **variables: str) -> int:
        """Wait until it prints that word, and return its process id."""
        process = self.enter_context(subprocess.Popen(
            [*self.pin, *map(str, command)], env=self.variables | variables, text=True,
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self.log))
        self.callback(process.kill)
        if not any(ready in line for line in process.stdout or []):
            raise self.failure(command)
        return process.pid

    def namespace(self, *unshare: str) -> tuple[int, list[str]]:
        """Its holder, and the words that run a command in it."""
        pid = self.start("ready", *unshare, "sh", "-c", "echo ready && exec cat")
        return pid, ["nsenter", f"--target={pid}", "--user", "--preserve-credentials", "--net"]

    def frames(self, measure: Measure, seconds: float) -> float:
        address, controller, hosts = private_link(measure.link)
        self.start("listening", self.build / "app/dpv", "net", "controller", **controller)
        row = json.loads(self.call(self.build / "test/bench/netbench", address, measure.size,
                                   seconds, **hosts))
        if row["errors"]:
            raise BenchError(f"{measure.name} lost or damaged frames")
        return float(row["frames_per_second"]) / 1e6

    def iperf3(self, measure: Measure, seconds: float) -> float:
        _, near = self.namespace(*NEW_NAMESPACE)
        far_holder, far = self.namespace(*near, "unshare", "-n")
        net = [*near, self.build / "app/dpv", "net"]
        self.start("listening", *net, "controller", "--mtu", measure.mtu)
        for tap in "near", "far":
            self.start(f"{tap}: carrier", *net, "host", "127.0.0.1", "--tap", tap)
        self.call(*near, "ip", "link", "set", "far", "netns", far_holder)
        for enter, tap, number in (near, "near", 1), (far, "far", 2):
            self.call(*enter, "ip", "address", "add", f"{SUBNET}{number}/24", "dev", tap)
            self.call(*enter, "ip", "link", "set", tap, "up")
        self.start("listening", *far, "iperf3", "--server", "--one-off", "--forceflush")
        # It counts time in whole seconds, so a shorter turn is given as bytes.
        limit = ["--time", round(seconds)] if seconds >= 1 else ["--bytes", int(seconds * 5e8) + 1]
        row = json.loads(self.call(*near, "iperf3", "--client", f"{SUBNET}2", "--json", *limit))
        return float(row["end"]["sum_received"]["bits_per_second"]) / 1e9


def obstacle_to_taps() -> str | None:
    if not shutil.which("iperf3"):
        return "iperf3 is not installed"
    if not os.access("/dev/net/tun", os.R_OK | os.W_OK):
        return "this user may not open /dev/net/tun"
    if subprocess.run([*NEW_NAMESPACE, "true"], stderr=subprocess.DEVNULL).returncode:
        return "this user may not make a network namespace"
    return None


def take_turns(build: Path, measures: list[Measure], rounds: int,
               seconds: float) -> dict[Measure, list[float]]:
    samples: dict[Measure, list[float]] = defaultdict(list)
    for done in range(rounds):
        show_progress(f"round {done + 1} of {rounds}: net")
        for measure in measures:
            with Rig(build) as rig:
                sample = rig.frames if measure.size else rig.iperf3
                samples[measure].append(sample(measure, seconds))
    show_progress("")
    return samples


def print_json(samples: dict[Measure, list[float]]) -> None:
    for measure, values in samples.items():
        print(json.dumps({"measure": measure.name, "unit": UNITS[measure.key],
                          "dpverbs": asdict(series(values, measure.key)), "link": measure.link,
                          "progress": PROGRESS, "mtu": PATH_MTU, "ethernet_mtu": measure.mtu}))


def print_text(samples: dict[Measure, list[float]]) -> None:
    print(f"\nfrom host to host through a controller, progress {PROGRESS}, path MTU {PATH_MTU}:\n"
          "frames of 64 and 1514 bytes through net.h, and one TCP stream of iperf3 between taps")
    print(f"\n{'':21}{'best':>9}{'median':>9}  {'link':7}Ethernet MTU")
    for measure, values in samples.items():
        rate = series(values, measure.key)
        print(f"{measure.name:16}{UNITS[measure.key]:5}{rate.best:9.3f}{rate.median:9.3f}  "
              f"{measure.link:7}{measure.mtu}")


def report(build: Path, rounds: int, seconds: float, as_json: bool) -> None:
    obstacle = obstacle_to_taps()
    if obstacle:
        print(f"iperf3 through the tap is not measured: {obstacle}", file=sys.stderr)
    measures = [measure for measure in MEASURES if measure.size or not obstacle]
    (print_json if as_json else print_text)(take_turns(build, measures, rounds, seconds))
