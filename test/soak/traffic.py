"""Real traffic between a long-lived hub and visitors that come, go, pause and are killed."""

import random
import signal
import subprocess
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from processes import HOST, VETH, Failure, Link, Process, add_veth, ip_link

MIB = 1 << 20
FAULTS = "drop=0.005,dup=0.005,reorder=0.01,corrupt=0.002"
SERVICES = 9
ROUND_SECONDS = 30
TICK = 0.01
LOOKS = 20
# What bounded pools may add once the first round has warmed them: see doc/limits.md.
HEAP_ALLOWANCE = 6 * MIB
RESIDENT_ALLOWANCE = 32 * MIB
# Each of the hub's devices on the host link may come to have one ring to each, itself included.
HOST_DEVICES = 2
MOST_RING_ENDS = 2 * HOST_DEVICES ** 2


@dataclass
class Holdings:
    heap: int
    resident: int
    descriptors: int  # All but the ring ends.
    ring_ends: int  # The sockets of rings from the hub to itself.
    verified: int


@dataclass
class Seat:
    index: int
    link: Link
    visitor: Process | None = None
    talks: int = 0  # Of its present visitor.
    visits: int = 0  # That ran to their end in this round.


class Traffic:
    def __init__(self, folder: Path, hub: str, links: list[Link], patience: float) -> None:
        self.folder, self.patience = folder, patience
        self.seats = [Seat(*each) for each in enumerate(links + [HOST] * (HOST in links))]
        self.talks: Counter[str] = Counter()
        self.troubles: Counter[str] = Counter()
        self.verified = 0
        self.kinds: dict[str, Callable[[Seat, Process], None]] = {
            "kills": self.kill, "pauses": self.pause}
        if VETH in links:
            add_veth()
            self.kinds["flaps"] = self.flap
        ports = [word for link in links for word in (link.hub_port, ",".join(link.addresses(1)))]
        self.hub = Process("the hub", [folder / hub, FAULTS, *ports], {})
        self.holdings: list[Holdings] = []

    def close(self) -> None:
        for process in [self.hub, *(seat.visitor for seat in self.seats)]:
            if process:
                process.kill()

    def arrive(self, seat: Seat, talks: int) -> None:
        faults = [FAULTS, "drop=0.03", "reorder=0.1,dup=0.05"]
        variables = {"DPV_PORT": seat.link.visitor_port,
                     "DPV_IP": ",".join(seat.link.addresses(2)),
                     "DPV_PROGRESS": random.choice(["auto", "caller"]),
                     "DPV_FAULTS": f"{random.choice(faults)},seed={random.getrandbits(31)}"}
        name = "the visitor with " + " ".join(f"{key}={value}" for key, value in variables.items())
        seat.visitor = Process(name, [self.folder / "visitor", str(seat.index), str(talks),
                                      *(seat.link.addresses(1) or ["127.0.0.1"])], variables)
        seat.talks = 0

    def listen(self, seat: Seat, visitor: Process) -> None:
        status = visitor.popen.poll()
        for service, verified in visitor.read("talked"):
            self.talks[service] += 1
            self.verified += int(verified)
            seat.talks += 1
        if status is not None:
            if status:
                self.check_hub()
                raise visitor.failure(f"ended with status {status}")
            visitor.kill()
            seat.visitor = None
            seat.visits += 1
        elif time.monotonic() - visitor.heard_at > self.patience:
            visitor.popen.terminate()
            with suppress(subprocess.TimeoutExpired):
                visitor.popen.wait(1)
            raise visitor.failure(f"stalled for {self.patience:g} s")

    def check_hub(self) -> None:
        if self.hub.popen.poll() is not None:
            raise self.hub.failure(f"ended with status {self.hub.popen.returncode}")

    def kill(self, seat: Seat, visitor: Process) -> None:
        visitor.popen.kill()
        # It may have just failed, which the kill must not hide.
        if visitor.popen.wait() != -signal.SIGKILL:
            self.listen(seat, visitor)
        visitor.kill()
        seat.visitor = None

    def pause(self, _seat: Seat, visitor: Process) -> None:
        victim = random.choice([visitor, self.hub]).popen
        victim.send_signal(signal.SIGSTOP)
        time.sleep(random.uniform(0.01, 0.2))
        victim.send_signal(signal.SIGCONT)

    def flap(self, _seat: Seat, _visitor: Process) -> None:
        # A port cannot be opened while its interface is down, so only the hub's end goes down.
        ip_link(f"set {VETH.hub_port} down")
        time.sleep(random.uniform(0.01, 0.3))
        ip_link(f"set {VETH.hub_port} up")

    def cause_trouble(self) -> bool:
        """The kind that there has been least of, to a visitor that is in the midst of its talks."""
        kind = min(self.kinds, key=lambda each: self.troubles[each])
        busy = [(seat, seat.visitor) for seat in self.seats if seat.visitor and seat.talks
                and (kind != "flaps" or seat.link is VETH)]
        if busy:
            self.kinds[kind](*random.choice(busy))
            self.troubles[kind] += 1
        return bool(busy)

    def run_round(self, seconds: float) -> None:
        """It lasts until each seat has had a whole visit, and there has been every trouble."""
        end, trouble_at = time.monotonic() + seconds, 0.0
        for seat in self.seats:
            seat.visits = 0
        while True:
            now = time.monotonic()
            has_time, lacks_trouble = now < end, len(self.troubles) < len(self.kinds)
            self.check_hub()
            for seat in self.seats:
                if seat.visitor:
                    self.listen(seat, seat.visitor)
                if not seat.visitor and (has_time or lacks_trouble or not seat.visits):
                    self.arrive(seat, SERVICES * random.randint(1, 1 + int(seconds) // 2))
            if not any(seat.visitor for seat in self.seats):
                return
            if (lacks_trouble or has_time and now > trouble_at) and self.cause_trouble():
                trouble_at = time.monotonic() + random.uniform(0.1, 1)
            time.sleep(TICK)

    def await_holdings(self) -> Holdings:
        end = time.monotonic() + self.patience
        while not (lines := self.hub.read("holds")):
            self.check_hub()
            if time.monotonic() > end:
                raise self.hub.failure(f"stalled for {self.patience:g} s")
            time.sleep(TICK)
        return Holdings(*map(int, lines[-1]))

    def growth(self, now: Holdings) -> str | None:
        fresh, warm = self.holdings[0], [*self.holdings, now][1]
        if now.descriptors > fresh.descriptors:
            return f"descriptors grew from {fresh.descriptors} to {now.descriptors}"
        if now.ring_ends > MOST_RING_ENDS:
            return f"rings to itself grew to {now.ring_ends} ends"
        if now.heap > warm.heap + HEAP_ALLOWANCE:
            return f"heap grew from {warm.heap / MIB:.1f} to {now.heap / MIB:.1f} MiB"
        if now.resident > warm.resident + RESIDENT_ALLOWANCE:
            return f"memory grew from {warm.resident / MIB:.1f} to {now.resident / MIB:.1f} MiB"
        return None

    def check_holdings(self) -> None:
        """Each answer takes the hub a turn of its loop, in which it may see that a visitor left."""
        for _ in range(LOOKS):
            self.hub.popen.send_signal(signal.SIGUSR1)
            now = self.await_holdings()
            if not (growth := self.growth(now)):
                self.holdings.append(now)
                return
            time.sleep(10 * TICK)
        raise Failure(f"the hub's {growth}")

    def run(self, seconds: float) -> None:
        self.holdings.append(self.await_holdings())
        end = time.monotonic() + seconds
        # The first round warms the hub up, and growth is measured from its end.
        while len(self.holdings) <= 2 or time.monotonic() < end:
            self.run_round(min(ROUND_SECONDS, seconds / 2, max(end - time.monotonic(), 0)))
            self.check_holdings()
        self.hub.popen.terminate()
        try:
            if self.hub.popen.wait(self.patience):
                self.check_hub()
        except subprocess.TimeoutExpired:
            raise self.hub.failure("stalled on its way out") from None

    def summary(self) -> list[str]:
        fresh, warm, last = self.holdings[0], self.holdings[1], self.holdings[-1]
        resident = f", resident {warm.resident / MIB:.1f} to {last.resident / MIB:.1f} MiB"
        return [f"connections: {self.talks.total()} ({listing(self.talks)})",
                f"verified: {(self.verified + last.verified) / MIB:.0f} MiB",
                f"troubles: {listing(self.troubles)}",
                f"the hub: heap {warm.heap / MIB:.1f} to {last.heap / MIB:.1f} MiB"
                f"{resident if last.resident else ''}, "
                f"descriptors {fresh.descriptors} to {last.descriptors}, "
                f"and {last.ring_ends} for rings to itself"]


def listing(counts: Counter[str]) -> str:
    return ", ".join(f"{count} {name}" for name, count in sorted(counts.items()))
