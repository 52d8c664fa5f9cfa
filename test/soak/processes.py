"""The soak's processes, and the links between them."""

import os
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path


class Failure(Exception):
    """What ends a soak."""


@dataclass(frozen=True)
class Link:
    name: str
    hub_port: str
    visitor_port: str
    number: int | None = None  # Of its subnets. The host link has none.

    def addresses(self, host: int) -> list[str]:
        if self.number is None:
            return []
        return [f"198.18.{self.number}.{host}", f"2001:db8:{self.number}::{host}"]


HOST = Link("host", "host", "host")
MEMIF = Link("memif", "net_memif0,role=server,socket=soak", "net_memif0,role=client,socket=soak", 1)
VETH = Link("af_packet", "hub0", "visitor0", 2)
LINKS = {link.name: link for link in (HOST, MEMIF, VETH)}


def ip_link(words: str) -> None:
    subprocess.run(["ip", "link", *words.split()], check=True)


def add_veth() -> None:
    # net_af_packet's fanout group is (pid ^ ifindex) & 0xffff, which must differ between processes.
    ip_link(f"add {VETH.hub_port} index 100 type veth "
            f"peer name {VETH.visitor_port} index {100 + 0x10000}")
    for name in VETH.hub_port, VETH.visitor_port:
        ip_link(f"set {name} up")


def environment(variables: dict[str, str]) -> dict[str, str]:
    """A user's device settings would steer the soak to a real port."""
    return {name: value for name, value in os.environ.items()
            if not name.startswith("DPV_")} | variables


class Process:
    """A program whose output is read as it comes, and which dies with this one."""

    def __init__(self, name: str, command: list[str | Path], variables: dict[str, str]) -> None:
        self.name = name
        self.heard_at = time.monotonic()
        self.others: list[str] = []  # Its latest lines that nobody asked for.
        with tempfile.NamedTemporaryFile() as log:
            self.output = open(log.name, errors="replace")
            self.popen = subprocess.Popen(["setpriv", "--pdeathsig", "KILL", *command],
                                          env=environment(variables), stdin=subprocess.DEVNULL,
                                          stdout=log, stderr=log)
        self.rest = ""

    def read(self, keyword: str) -> list[list[str]]:
        """The other words of each new line that starts with the keyword."""
        *lines, self.rest = (self.rest + self.output.read()).split("\n")
        found = [line.split()[1:] for line in lines if line.startswith(keyword + " ")]
        self.others += [line for line in lines if not line.startswith(keyword + " ")]
        del self.others[:-60]
        if found:
            self.heard_at = time.monotonic()
        return found

    def failure(self, what: str) -> Failure:
        self.others += (self.rest + self.output.read()).splitlines()
        return Failure("\n    ".join([f"{self.name} {what}", *self.others]))

    def kill(self) -> None:
        self.popen.kill()
        self.popen.wait()
        self.output.close()
