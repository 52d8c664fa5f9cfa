"""Two network namespaces on one veth pair, for dpverbs over af_packet, kernel TCP and UCX."""
import json
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from ratios import BenchError, is_time
from rig import Rig, output_of
from ucx import final_row, gbps_of

SERVER, CLIENT = 0, 1
KERNEL_IPS = ["192.0.2.1", "192.0.2.2"]
DEVICE_IPS = ["198.51.100.1", "198.51.100.2"]
PATIENCE = 60
# About what UCX moves in a second. Its program takes a count, and no duration.
UCX_MESSAGES, UCX_BYTES = 100000, 2 << 30


def enter(holder: int) -> list[str]:
    return ["nsenter", "-t", str(holder), "-U", "-n", "--preserve-credentials"]


@dataclass(frozen=True)
class Veth:
    rig: Rig
    holders: list[int]

    def on(self, side: int, *command: str) -> list[str]:
        return [*enter(self.holders[side]), "timeout", str(PATIENCE + 2 * self.rig.seconds),
                "taskset", "-c", str(self.rig.cpus[side]), *command]

    def pair(self, server: list[str], client: list[str], listens: bool = True) -> str:
        """What the client prints."""
        with subprocess.Popen(self.on(SERVER, *server), stdout=subprocess.DEVNULL,
                              stderr=subprocess.DEVNULL) as process:
            try:
                while listens and not output_of(self.on(SERVER, "ss", "-Hlt")):
                    if process.poll() is not None:
                        raise BenchError(f"{' '.join(server)} did not start")
                    time.sleep(0.005)
                return output_of(self.on(CLIENT, *client))
            finally:
                process.terminate()

    def tcp(self, key: str, size: int) -> float:
        program = str(self.rig.build / "test/bench/tcpbench")
        server, client = ("pong", "ping") if is_time(key) else ("sink", "send")
        out = self.pair([program, server, str(size)],
                        [program, client, str(size), str(self.rig.seconds), KERNEL_IPS[SERVER]])
        return float(json.loads(out)[key])

    def ucx(self, key: str, size: int) -> float:
        # It lists interfaces in /sys, which would show the host's.
        program = ["unshare", "-m", "sh", "-c", 'mount -t sysfs none /sys && exec "$@"', "sh",
                   "env", "UCX_TLS=tcp", "UCX_NET_DEVICES=eth0", "ucx_perftest"]
        count = int(self.rig.seconds * min(UCX_MESSAGES, UCX_BYTES / size)) + 10
        out = self.pair(program, [*program, KERNEL_IPS[SERVER], "-f", "-s", str(size),
                                  "-t", "tag_lat" if is_time(key) else "tag_bw",
                                  "-n", str(count), "-w", str(count // 5)])
        row = final_row(out, count)
        return float(row[1]) if is_time(key) else gbps_of(row)

    def dpv(self, key: str, size: int) -> float:
        client = self.rig.dpv_command(key, size, "--op", "send" if is_time(key) else "write")
        devices = [["--port", "eth0", "--ip", f"{ip}/24"] for ip in DEVICE_IPS]
        out = self.pair([*client[:2], "--server", "--progress", self.rig.progress,
                         *devices[SERVER]],
                        [*client, *devices[CLIENT], DEVICE_IPS[SERVER]], listens=False)
        return float(json.loads(out)[key])


@contextmanager
def holder(*unshare: str) -> Iterator[int]:
    """A process that keeps a namespace until its input closes."""
    with subprocess.Popen([*unshare, "sh", "-c", "echo; read _"], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as process:
        if not process.stdout or not process.stdout.readline():
            raise BenchError("cannot make a network namespace")
        yield process.pid


@contextmanager
def veth_pair(rig: Rig) -> Iterator[Veth]:
    with ExitStack() as stack:
        first = stack.enter_context(holder("unshare", "-Urn"))
        second = stack.enter_context(holder(*enter(first), "unshare", "-n"))
        output_of([*enter(first), *"ip link add eth0 mtu 4200 type veth peer eth0 mtu 4200".split(),
                   "netns", str(second)])
        for pid, ip in zip((first, second), KERNEL_IPS):
            output_of([*enter(pid), "sh", "-ec", f"ip addr add {ip}/24 dev eth0; "
                       "ip link set lo up; ip link set eth0 up"])
        # Linux may take a second to call a link running, and until then UCX refuses it.
        for pid in first, second:
            output_of([*enter(pid), "timeout", str(PATIENCE), "sh", "-c",
                       "until ip link show eth0 | grep -q 'state UP'; do sleep 0.01; done"])
        yield Veth(rig, [first, second])
