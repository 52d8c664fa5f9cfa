"""Run every suite against each build folder named, and end with one line of totals."""
import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

TESTS = Path(__file__).resolve().parent
PYTEST_SUITES = ["e2e", "interop"]
PROGRESS_MODES = ["auto", "caller", "dedicated"]
SUITE_SECONDS = 900

# By default a sanitizer's finding is printed and the test still passes.
SANITIZER_OPTIONS = {
    "ASAN_OPTIONS": "abort_on_error=1",
    "UBSAN_OPTIONS": "halt_on_error=1:abort_on_error=1:print_stacktrace=1",
    "TSAN_OPTIONS": "halt_on_error=1",
}


def suites(build: Path, report: Path) -> dict[str, list[str]]:
    """The command of each suite, all of which write a JUnit report."""
    listed = json.loads((build / "meson-info/intro-tests.json").read_text())
    commands = {test["name"]: [*test["cmd"], f"--xml={report}"] for test in listed}
    for name in PYTEST_SUITES:
        commands[name] = [sys.executable, "-m", "pytest", "-q", f"--junitxml={report}",
                          str(TESTS / name)]
    return commands


def outcomes(report: Path) -> Counter[str]:
    counts: Counter[str] = Counter()
    for case in ElementTree.parse(report).iter("testcase"):
        skipped = case.find("skipped")
        if case.find("failure") is not None or case.find("error") is not None:
            counts["failed"] += 1
        elif skipped is not None:
            print(f"skipped {case.get('name')}: {skipped.get('message') or skipped.text}")
            counts["skipped"] += 1
        else:
            counts["passed"] += 1
    return counts


def run(command: list[str], **variables: str) -> int:
    # A user's device settings would steer the tests to a real port.
    env = {name: value for name, value in os.environ.items() if not name.startswith("DPV_")}
    return subprocess.run(["timeout", "--foreground", "-k", "5", str(SUITE_SECONDS), *command],
                          env=env | SANITIZER_OPTIONS | variables,
                          stdin=subprocess.DEVNULL).returncode


def run_suite(command: list[str], build: Path, report: Path) -> Counter[str]:
    report.unlink(missing_ok=True)
    status = run(command, TEST_BUILD=str(build))
    counts = outcomes(report) if report.exists() and report.stat().st_size else Counter()
    # A leak or a crash outside any test shows only in the exit status.
    if not counts["failed"] and (status or not counts):
        print(f"the suite ended with status {status} after {counts.total()} tests")
        counts["failed"] += 1
    return counts


def run_stress(program: str) -> Counter[str]:
    counts: Counter[str] = Counter()
    for mode in PROGRESS_MODES:
        print(f"== {program} ({mode})", flush=True)
        status = run([program], DPV_PROGRESS=mode)
        if status:
            print(f"it ended with status {status}")
        counts["failed" if status else "passed"] += 1
    return counts


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+")
    parser.add_argument("--stress", metavar="PROGRAM", help="also run this in each progress mode")
    arguments = parser.parse_args()
    total: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as scratch:
        report = Path(scratch, "report.xml")
        for folder in arguments.folders:
            build = Path(folder).resolve()
            for name, command in suites(build, report).items():
                print(f"== {name} ({folder})", flush=True)
                total += run_suite(command, build, report)
    if arguments.stress:
        total += run_stress(arguments.stress)
    must_run_all = os.geteuid() == 0 and bool(os.environ.get("CI"))
    if must_run_all and total["skipped"]:
        print("as root in CI, every test must run")
    print(f"{total['passed']} passed, {total['failed']} failed, {total['skipped']} skipped")
    return int(bool(total["failed"] or (must_run_all and total["skipped"])))


if __name__ == "__main__":
    sys.exit(main())
