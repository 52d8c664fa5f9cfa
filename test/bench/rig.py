"""One sample of dpverbs, or of the bare memif link that it runs on."""
import json
import os
import signal
import subprocess
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ratios import BenchError, is_time

Process = subprocess.Popen[str]

MTU = 4096

# For two ends that meet over TCP, in a network namespace of their own. Its arguments are the
# server's CPU, the client's, and their two commands.
MEET_OVER_TCP = """
ip link set lo up
timeout 60 taskset -c "$1" $3 >/dev/null &
while kill -0 $! && [ -z "$(ss -Hlt)" ]; do sleep 0.01; done
timeout 60 taskset -c "$2" $4
wait
"""


def two_cpus() -> list[int]:
    return sorted(os.sched_getaffinity(0))[:2]


def environment(**variables: str) -> dict[str, str]:
    """A user's device settings would steer a program to a real port."""
    return {name: value for name, value in os.environ.items()
            if not name.startswith("DPV_")} | variables


def private_link(link: str) -> tuple[str, dict[str, str], dict[str, str]]:
    """A server's address, its variables and its client's, on a new memif or host link."""
    name = f"bench-{uuid.uuid4().hex}"
    if link == "host":
        both = {"DPV_PORT": f"host,name={name}"}
        return "127.0.0.1", both, both
    server = {"DPV_PORT": f"net_memif0,role=server,socket={name}", "DPV_IP": "192.0.2.1"}
    client = {"DPV_PORT": f"net_memif0,role=client,socket={name}", "DPV_IP": "192.0.2.2"}
    return server["DPV_IP"], server, client


def output_of(command: list[str], **variables: str) -> str:
    done = subprocess.run(command, env=environment(**variables), stdout=subprocess.PIPE, text=True)
    if done.returncode:
        raise BenchError(f"{' '.join(command)} ended with status {done.returncode}\n"
                         f"{done.stdout}".rstrip())
    return done.stdout


@dataclass(frozen=True)
class Rig:
    build: Path
    seconds: float
    progress: str
    cpus: list[int]

    def program(self, name: str, *words: object) -> Any:
        command = [str(self.build / "test/bench" / name), *map(str, words)]
        return json.loads(output_of(command, DPV_PROGRESS=self.progress))

    def dpv_command(self, key: str, size: int, *flags: str) -> list[str]:
        return [str(self.build / "app/dpv"), "lat" if is_time(key) else "bw", "-s", str(size),
                "-m", str(MTU), "-D", str(self.seconds), "--json", "--progress", self.progress,
                *flags]

    def dpv(self, key: str, size: int, *flags: str) -> float:
        return float(json.loads(output_of(self.dpv_command(key, size, *flags)))[key])

    @contextmanager
    def link_end(self, role: str, socket: str, mode: str, size: int) -> Iterator[Process]:
        """Start one end of linkbench, and give it once its port is up."""
        command = [str(self.build / "test/bench/linkbench"),
                   "--lcores", f"0@{self.cpus[role == 'client']}", "--no-pci", "--no-huge",
                   "-m", "256", "--no-shconf", "--no-telemetry", "--log-level=3",
                   "--vdev", f"net_memif0,role={role},socket={socket},bsize=4288,rsize=8",
                   "--", mode, str(size), str(self.seconds)]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            try:
                if not process.stdout or process.stdout.readline() != "started\n":
                    raise BenchError(f"linkbench {mode} did not start")
                yield process
            finally:
                process.kill()

    def bare_link(self, size: int, key: str) -> float:
        socket = f"linkbench-{uuid.uuid4().hex}"
        server_mode, client_mode = ("pong", "ping") if is_time(key) else ("sink", "send")
        with self.link_end("server", socket, server_mode, size) as server, \
                self.link_end("client", socket, client_mode, size) as client:
            line = next((client if is_time(key) else server).stdout or iter(()), "")
            # A memif port can crash when its peer goes, so the server must not see the client die.
            server.send_signal(signal.SIGSTOP)
            if server.returncode is None:
                os.waitid(os.P_PID, server.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        if not line.startswith("{"):
            raise BenchError("linkbench gave no result")
        return float(json.loads(line)[key])
