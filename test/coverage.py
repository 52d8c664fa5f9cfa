"""Measure the line coverage of the protocol's folders, and fail if any is below the floor."""
import argparse
import json
import subprocess
import sys
from pathlib import Path

import runner

ROOT = runner.TESTS.parent
BUILD = ROOT / "build-coverage"
FOLDERS = ["lib/transport", "lib/wire", "lib/memory"]
FLOOR = 90

# The suites that are about those folders, and what they run.
SUITES = {"unit", "sim", "figures", "interop"}
TARGETS = ["test/unit/unit", "test/sim/test-sim", "test/sim/test-figures", "test/interop/puppet",
           "test/interop/dissect"]


def build() -> None:
    flush = BUILD / "flush_coverage.o"
    BUILD.mkdir(exist_ok=True)
    subprocess.run(["cc", "-c", "-fPIC", "-fvisibility=hidden", "-o", flush,
                    runner.TESTS / "support/flush_coverage.c"], check=True)
    if not (BUILD / "build.ninja").exists():
        # Workers share the counters, and gcov derives most lines from the differences of a few.
        subprocess.run(["meson", "setup", BUILD, ROOT, "-Dtests=true", "-Db_coverage=true",
                        "-Db_lto=false", "-Doptimization=1", "-Ddebug=false",
                        "-Dc_args=-fprofile-update=atomic",
                        f"-Dc_link_args={flush} -Wl,--wrap=_exit --coverage"],
                       check=True, stdout=subprocess.DEVNULL)
    subprocess.run(["ninja", "--quiet", "-C", BUILD, *TARGETS], check=True)
    for counters in BUILD.rglob("*.gcda"):
        counters.unlink()


def report() -> bool:
    """Print each folder's figure, and return whether all reach the floor."""
    summary, lines = BUILD / "coverage.json", BUILD / "coverage.txt"
    subprocess.run(["gcovr", "--root", ROOT, *(f"--filter={ROOT / each}/" for each in FOLDERS),
                    "--json-summary", summary, "--txt", lines, BUILD / "lib"], check=True)
    files = json.loads(summary.read_text())["files"]
    percents: list[float] = []
    for folder in FOLDERS:
        own = [file for file in files if Path(file["filename"]).is_relative_to(folder)]
        covered, total = (sum(file[key] for file in own) for key in ("line_covered", "line_total"))
        percents.append(100 * covered / total if total else 0)
        print(f"{folder:15}{percents[-1]:5.1f}%  ({covered} of {total} lines)")
    print(f"The lines that never ran are in {lines.relative_to(ROOT)}.")
    return min(percents) >= FLOOR


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=runner.AT_ONCE, help="suites at once")
    jobs = parser.parse_args().jobs
    build()
    suites = [suite for suite in runner.suites_of(str(BUILD)) if suite.name.split()[0] in SUITES]
    failed = runner.run_together(suites, jobs)["failed"]
    if not report():
        print(f"Each folder must reach {FLOOR}%.")
        return 1
    if failed:
        print(f"{failed} tests failed.")
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
