"""The program in peer/, once on each stack, and what the two do together."""
import json
from contextlib import contextmanager
from dataclasses import dataclass
from enum import IntEnum
from ipaddress import IPv6Address
from itertools import count

from job import on_dpverbs
from switch import GUEST, address
from tools import BUILD

PEER = BUILD / "test/interop/rxe/peer"
STACKS = ["dpverbs", "rxe"]

# Nearly every batch takes the PSN past its end.
FIRST_PSN = 0xfffffa
# About a second, so that a busy machine is not taken for loss.
LONG_TIMEOUT = 18
FOR_EVER = 7

seeds = count(1)


class Status(IntEnum):
    SUCCESS = 0
    WR_FLUSH_ERR = 5
    REM_ACCESS_ERR = 10
    RNR_RETRY_EXC_ERR = 13


class Puppet:
    """A program that answers each line with one of JSON."""

    def __init__(self, job):
        self.job = job

    def ask(self, *words):
        assert self.job.status is None, f"the peer has ended:\n{self.job.output}"
        self.job.lines.write(" ".join(w.hex() if isinstance(w, bytes) else str(w) for w in words))
        answer = self.job.await_line(lambda line: line.startswith("{") and line.endswith("}"))
        assert answer, f"{words}:\n{self.job.output}"
        return json.loads(answer)

    def quit(self):
        self.job.lines.write("quit")
        self.job.succeed()


class End(Puppet):
    def __init__(self, job, number, device):
        super().__init__(job)
        self.number = number
        self.region = self.ask("region")
        assert self.region["device"] == device

    def address(self, version):
        return address(self.number, version)

    def gid(self, version):
        return IPv6Address(("::ffff:" if version == 4 else "") + self.address(version)).packed

    def finish(self):
        """Check this end's completions and memory, and return who sent each datagram."""
        found = self.ask("finish")
        senders = found.pop("senders")
        assert found == {"status": Status.SUCCESS, "wrong_completions": 0, "wrong_bytes": 0}
        return senders


@dataclass
class Pair:
    """The requester is also the one that asks for a connection."""
    requester: End
    responder: End
    mtu: int

    def __iter__(self):
        return iter((self.requester, self.responder))

    def reversed(self):
        return Pair(self.responder, self.requester, self.mtu)

    def join(self, service, version=4, timeout=LONG_TIMEOUT, rnr_retry=FOR_EVER):
        """Connect two new QPs, and return the requester's number."""
        qpns = {end: end.ask("create", service)["qpn"] for end in self}
        for end, other in self, self.reversed():
            end.ask("join", end.gid(version), other.gid(version), qpns[other], FIRST_PSN, self.mtu,
                    timeout, rnr_retry)
        return qpns[self.requester]

    def prepare(self, operation, messages, size):
        seed = next(seeds)
        self.requester.ask("prepare", "requester", operation, messages, size, seed)
        self.responder.ask("prepare", "responder", operation, messages, size, seed)

    def post(self, rkey=None):
        region = self.responder.region
        self.requester.ask("post", region["address"], rkey or region["rkey"])

    def finish(self):
        self.requester.finish()
        return self.responder.finish()

    def transfer(self, operation, messages, size):
        print(f"{operation}: {messages} of {size} bytes")
        self.prepare(operation, messages, size)
        self.responder.ask("receive")
        self.post()
        return self.finish()

    def close(self):
        for end in self:
            end.ask("close")


@contextmanager
def both_stacks(guest, port, flags=()):
    """A pair whose requester is dpverbs. Its job has counters after the block."""
    with guest.started("peer", "rxe0") as theirs, on_dpverbs(port, PEER, flags=flags) as ours:
        pair = Pair(End(ours, port.number, "dpv0"), End(theirs, GUEST, "rxe0"), port.path_mtu)
        yield pair
        # A test has failed already, and said why.
        if (ours.status, theirs.status) != (None, None):
            return
        for end in pair:
            end.quit()
    counters = ours.counters()
    assert (counters["rx_bad_icrc"], counters["rx_malformed"]) == (0, 0)
