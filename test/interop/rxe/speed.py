"""Compare dpverbs with Soft-RoCE between two emulated guests, on the same NIC models."""
import argparse
import re
import shlex
import socket
import statistics
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
from pathlib import Path

sys.path += [str(Path(__file__).resolve().parents[2] / each) for each in ("e2e", "e2e/hosts")]

from kernel import SOFT_ROCE  # noqa: E402
from network import installed  # noqa: E402
from nics import E1000E, FAR_END, NEAR_END, NICS, VIRTIO, Nic, NicGuest, device_flags  # noqa: E402
from switch import JUMBO, address  # noqa: E402
from tools import DPV  # noqa: E402

Words = list[str | Path]

PAIRS = [("Soft-RoCE", "Soft-RoCE"), ("dpverbs", "Soft-RoCE"), ("Soft-RoCE", "dpverbs"),
         ("dpverbs", "dpverbs")]
# A column's title, perftest's command, the figure's place in its line of results, and its scale.
TESTS = [("64 KiB WRITE, Mb/s", "ib_write_bw -s 65536 -n 200 -t 16 --report_gbits", 3, 1000),
         ("64 B WRITE, k/s", "ib_write_bw -s 64 -n 3000 -t 64", 4, 1000),
         ("64 B SEND, us", "ib_send_lat -s 64 -n 300 -e", 4, 1)]
ATTEMPTS = 30
RUN_SECONDS = 300


@contextmanager
def stack_on(guest: NicGuest, number: int, card: Nic, stack: str) -> Iterator[Words]:
    """The words that go before a program to run it on that stack."""
    if stack == "dpverbs":
        guest.bind(card, "vfio-pci")
        yield [DPV, "run", *device_flags(f"{card.address},mtu={JUMBO}", number), "--"]
        return
    guest.bind(card, card.kernel_driver)
    interface = Path(guest.run(f"find {card.folder}/ -path '*/net/*' -prune").strip()).name
    guest.set_mtu(JUMBO, interface)
    guest.add_rxe("rxe0", interface, number)
    yield []
    guest.remove_rxe("rxe0", interface)


def measure(guests: list[NicGuest], prefixes: list[Words], command: str, place: int) -> float:
    words = [*shlex.split(command), "-R", "-F"]
    with guests[1].started(*prefixes[1], *words) as server:
        # Nothing tells when it listens.
        for _ in range(ATTEMPTS):
            with guests[0].started(*prefixes[0], *words, address(FAR_END)) as client:
                if client.finish() == 0:
                    break
        output = client.succeed()
        server.succeed()
    return float(re.search(r"^ *\d+ +\d+ +\d.*", output, re.MULTILINE)[0].split()[place])


def measure_row(guests: list[NicGuest], card: Nic, stacks: tuple[str, str],
                rounds: int) -> list[float]:
    with ExitStack() as held:
        prefixes = [held.enter_context(stack_on(guest, number, card, stack))
                    for guest, number, stack in zip(guests, (NEAR_END, FAR_END), stacks)]
        return [scale * statistics.median(measure(guests, prefixes, command, place)
                                          for _ in range(rounds))
                for _, command, place, scale in TESTS]


def boot_both(held: ExitStack) -> list[NicGuest]:
    wires = [[*map(held.enter_context, socket.socketpair())] for _ in NICS]
    programs = [*map(installed, ("rdma", "ib_write_bw", "ib_send_lat"))]
    guests = [held.enter_context(NicGuest()) for _ in range(2)]
    for guest, number, ends in zip(guests, (NEAR_END, FAR_END), zip(*wires)):
        folder = Path(held.enter_context(tempfile.TemporaryDirectory()))
        guest.boot_with_nics(folder, ends, programs, number=number, modules=SOFT_ROCE)
        guest.jobs.connection.settimeout(RUN_SECONDS)
    return guests


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3, help="the median of how many (3)")
    parser.add_argument("--nic", choices=[VIRTIO.name, E1000E.name], help="only this model")
    parser.add_argument("--verbose", action="store_true", help="show the guests' output")
    arguments = parser.parse_args()
    table = sys.stdout
    print("EMULATED: QEMU without KVM, one CPU in each guest, path MTU 4096. The figures compare",
          "the stacks' work under an emulator, and say nothing of hardware.\n", sep="\n")
    print("| NIC | Client | Server |", *(f"{title} |" for title, *_ in TESTS))
    print("|---" * (3 + len(TESTS)) + "|", flush=True)
    with ExitStack() as held:
        log = sys.stderr if arguments.verbose else held.enter_context(open("/dev/null", "w"))
        held.enter_context(redirect_stdout(log))
        guests = boot_both(held)
        for card in (each for each in (VIRTIO, E1000E) if arguments.nic in (None, each.name)):
            for stacks in PAIRS:
                figures = measure_row(guests, card, stacks, arguments.rounds)
                print("|", *(f"{word} |" for word in (card.name, *stacks)),
                      *(f"{figure:.1f} |" for figure in figures), file=table, flush=True)


if __name__ == "__main__":
    main()
