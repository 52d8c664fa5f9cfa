"""Run simulator seeds, and then real traffic under faults. It fails on a wrong byte, a stall, or
growth in the memory or descriptors of the long-lived process."""

import argparse
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from processes import LINKS, Failure, environment
from traffic import Traffic

MODELS: list[list[str]] = [[], ["--walk"]]
MODELS += [["--service", name] for name in ("rd", "xrc", "srd", "raw")]
SEEDS_AT_ONCE = 500
# The simulator finds its own stalls in virtual time. This is for one that spins.
BATCH_SECONDS = 900


def run_batch(command: list[str]) -> None:
    try:
        done = subprocess.run(command, env=environment({}), text=True, timeout=BATCH_SECONDS,
                              stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    except subprocess.TimeoutExpired:
        raise Failure(f"{' '.join(command)} stalled") from None
    if done.returncode:
        raise Failure(f"{' '.join(command)} ended with status {done.returncode}\n{done.stdout}")


def run_seeds(build: Path, first: int, count: int) -> None:
    commands = []
    for index, model in enumerate(MODELS):
        end = first + len(range(index, count, len(MODELS)))
        commands += [[str(build / "test/sim/sim"), *model, "--seeds",
                      f"{start}-{min(start + SEEDS_AT_ONCE, end) - 1}"]
                     for start in range(first, end, SEEDS_AT_ONCE)]
    pool = ThreadPoolExecutor(len(os.sched_getaffinity(0)))
    try:
        list(pool.map(run_batch, commands))
    finally:
        pool.shutdown(cancel_futures=True)


def enter_namespace() -> None:
    """Start again in a network namespace of our own, unless this is it."""
    ours = os.readlink("/proc/self/ns/net")
    if os.environ.setdefault("SOAK_OUTER_NAMESPACE", ours) != ours:
        return
    for words in ["unshare", "-n"], ["unshare", "-Urn"]:
        if not subprocess.run([*words, "true"], stderr=subprocess.DEVNULL).returncode:
            os.execvp(words[0], [*words, sys.executable, *sys.argv])
    raise Failure("it needs a network namespace: run it as root, or allow user namespaces")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./run soak", description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"), help="the build folder")
    parser.add_argument("--seeds", type=int, default=100_000, help="over all models (100000)")
    parser.add_argument("--first-seed", type=int, default=1, help="of each model (1)")
    parser.add_argument("--seconds", type=float, default=1200, help="of traffic (1200)")
    parser.add_argument("--links", nargs="+", choices=LINKS, default=list(LINKS), help="(all)")
    parser.add_argument("--patience", type=float, default=45, help="seconds in a stall (45)")
    parser.add_argument("--hub", default="hub", help=argparse.SUPPRESS)
    return parser.parse_args()


def soak(arguments: argparse.Namespace) -> None:
    enter_namespace()
    if arguments.seeds > 0:
        start = time.monotonic()
        run_seeds(arguments.build, arguments.first_seed, arguments.seeds)
        print(f"simulator: {arguments.seeds} seeds passed in {time.monotonic() - start:.0f} s",
              flush=True)
    if arguments.seconds > 0:
        start = time.monotonic()
        links = [link for name, link in LINKS.items() if name in arguments.links]
        with closing(Traffic(arguments.build / "test/soak", arguments.hub, links,
                             arguments.patience)) as traffic:
            traffic.run(arguments.seconds)
        print(f"traffic: passed in {time.monotonic() - start:.0f} s, over "
              + ", ".join(link.name for link in links), *traffic.summary(), sep="\n  ")


def main() -> int:
    try:
        soak(parse_arguments())
    except Failure as failure:
        print(f"soak failed: {failure}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main())
