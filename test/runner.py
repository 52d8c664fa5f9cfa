"""Run every suite against the build folders named, and end with one line of totals."""
import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree import ElementTree

TESTS = Path(__file__).resolve().parent
INTEROP = TESTS / "interop"
PROGRESS_MODES = ["auto", "caller", "dedicated"]
SUITE_SECONDS = 900

# Suites often sleep, so one more than the CPUs keeps those busy. Many more would stretch the waits
# between threads that spin for each other.
AT_ONCE = min(len(os.sched_getaffinity(0)) + 1, 4)

# The suites that judge what a user sees, where another driver's log could intrude, and the one
# whose guest has PCI NICs. Like the suites in C, these run with every installed DPDK driver.
WITH_ALL_DRIVERS = {"test_examples.py", "test_failures.py", "test_info.py", "test_output.py", "rxe"}

# They build programs of their own, or their time goes into others' programs and an emulator.
NEVER_SANITIZED = {"test_bench.py", "test_perftest.py", "rxe", "delivery", "lint",
                   "test_manual_commands.py", "test_manual_text.py"}

# Given both builds, a suite runs once, under the sanitizers. The first two here only repeat a few
# paths with many settings. To those in both, the optimiser and true speed matter as well.
OPTIMISED_ONCE = {"test_transfers.py", "test_services.py", *NEVER_SANITIZED}
IN_BOTH = {"unit", "events", "cm", "net", "disk", "compat", "monitor", "hugepages",
           "test_rd_xrc_srd_raw.py", "test_soak.py", "test_workers.py"}

# By default a sanitizer's finding is printed and the test still passes. The threshold stops ASan
# from unmapping the shadow of a device's tables, only to fault it in again when they are freed.
# Without a stack for signals it does not trip over its own marks when a thread is cancelled.
SANITIZER_OPTIONS = {
    "ASAN_OPTIONS": "abort_on_error=1:clear_shadow_mmap_threshold=2097152:use_sigaltstack=0",
    "UBSAN_OPTIONS": "halt_on_error=1:abort_on_error=1:print_stacktrace=1",
    "TSAN_OPTIONS": "halt_on_error=1",
}


@dataclass
class Suite:
    name: str
    command: list[str]
    variables: dict[str, str]
    # The option that names a JUnit report. Without one, the program counts as one test.
    report_option: str | None = None
    alone: bool = False


@dataclass
class Result:
    lines: list[str] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)


def pytest_command(path: Path) -> list[str]:
    prefix = [] if path.name in WITH_ALL_DRIVERS else [str(TESTS / "support/few-drivers")]
    command = [*prefix, sys.executable, "-m", "pytest", "-q", str(path)]
    # The folders inside test/interop have fixtures of their own.
    if path == INTEROP:
        return [*command, "--ignore", str(INTEROP / "clients"), "--ignore", str(INTEROP / "rxe")]
    if INTEROP in path.parents:
        return [*command, "--confcutdir", str(path if path.is_dir() else path.parent)]
    return command


def is_sanitized(build: Path) -> bool:
    options = json.loads((build / "meson-info/intro-buildoptions.json").read_text())
    return any(each["name"] == "b_sanitize" and each["value"] != "none" for each in options)


def suites_of(folder: str) -> list[Suite]:
    build = Path(folder).resolve()
    variables = {"TEST_BUILD": str(build)}
    listed = json.loads((build / "meson-info/intro-tests.json").read_text())
    # The tests of the first three share what is slow to set up, so they stay together.
    paths = [INTEROP, INTEROP / "rxe", TESTS / "delivery", TESTS / "lint",
             *sorted(INTEROP.glob("clients/test_*.py")),
             *sorted(TESTS.glob("e2e/**/test_*.py"), reverse=True)]
    if is_sanitized(build):
        paths = [path for path in paths if path.name not in NEVER_SANITIZED]
    return [
        *(Suite(f"{test['name']} ({folder})", test["cmd"], variables, "--xml",
                alone=not test["is_parallel"]) for test in listed),
        *(Suite(f"{path.relative_to(TESTS)} ({folder})", pytest_command(path), variables,
                "--junitxml") for path in paths),
    ]


def share_of(folder: str, folders: list[str]) -> list[Suite]:
    """The suites that fall to one build, when several are tested together."""
    if len({is_sanitized(Path(each)) for each in folders}) == 1:
        return suites_of(folder)
    sanitized = is_sanitized(Path(folder))
    return [suite for suite in suites_of(folder)
            if (name := Path(suite.name.split()[0]).name) in IN_BOTH
            or (name in OPTIMISED_ONCE) != sanitized]


def stress_suites(program: str) -> list[Suite]:
    # Races show best when the threads truly run at once.
    return [Suite(f"{program} ({mode})", [program], {"DPV_PROGRESS": mode}, alone=True)
            for mode in PROGRESS_MODES]


def fuzz_suite() -> Suite:
    return Suite("fuzz", [sys.executable, str(TESTS / "fuzz/fuzz.py"), "--smoke"], {})


def read_report(report: Path, result: Result) -> None:
    for case in ElementTree.parse(report).iter("testcase"):
        skipped = case.find("skipped")
        if case.find("failure") is not None or case.find("error") is not None:
            result.counts["failed"] += 1
        elif skipped is not None:
            reason = skipped.get("message") or skipped.text
            result.lines.append(f"skipped {case.get('name')}" + (f": {reason}" if reason else ""))
            result.counts["skipped"] += 1
        else:
            result.counts["passed"] += 1


def execute(command: list[str], variables: dict[str, str], log: Path) -> tuple[int, float]:
    """Returns the exit status, and the CPU seconds of all that was waited for."""
    # A user's device settings would steer the tests to a real port.
    env = {name: value for name, value in os.environ.items() if not name.startswith("DPV_")}
    # Not a pipe, which a process that outlives the suite could hold open.
    with log.open("wb") as output:
        process = subprocess.Popen(
            ["timeout", "--foreground", "-k", "5", str(SUITE_SECONDS), *command],
            env=env | SANITIZER_OPTIONS | variables, stdin=subprocess.DEVNULL, stdout=output,
            stderr=output)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    return process.returncode, usage.ru_utime + usage.ru_stime


def run(suite: Suite) -> Result:
    start = time.monotonic()
    with tempfile.TemporaryDirectory() as scratch:
        report, log = Path(scratch, "report.xml"), Path(scratch, "log")
        options = [f"{suite.report_option}={report}"] if suite.report_option else []
        status, cpu = execute(suite.command + options, suite.variables, log)
        result = Result([f"== {suite.name}, {time.monotonic() - start:.0f} s, {cpu:.0f} s of CPU"])
        result.lines += [line for line in log.read_text(errors="replace").splitlines()
                         if str(report) not in line]
        if report.exists() and report.stat().st_size:
            read_report(report, result)
    if not suite.report_option and not status:
        result.counts["passed"] += 1
    # A leak or a crash outside any test shows only in the exit status.
    if not result.counts["failed"] and (status or not result.counts):
        result.lines.append(f"it ended with status {status} after {result.counts.total()} tests")
        result.counts["failed"] += 1
    # Many tests fail QPs on purpose.
    if not result.counts["failed"]:
        result.lines = [line for line in result.lines if not line.startswith("dpverbs: warning")]
    return result


def run_together(suites: list[Suite], at_once: int) -> Counter[str]:
    total: Counter[str] = Counter()
    pool = ThreadPoolExecutor(at_once)
    try:
        for future in as_completed([pool.submit(run, suite) for suite in suites]):
            print(*future.result().lines, sep="\n", flush=True)
            total += future.result().counts
    finally:
        # After Ctrl-C, start no more.
        pool.shutdown(cancel_futures=True)
    return total


def run_all(suites: list[Suite]) -> Counter[str]:
    return (run_together([suite for suite in suites if suite.alone], 1) +
            run_together([suite for suite in suites if not suite.alone], AT_ONCE))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+")
    parser.add_argument("--stress", metavar="PROGRAM", help="also run this in each progress mode")
    parser.add_argument("--fuzz", action="store_true", help="also fuzz each target briefly")
    parser.add_argument("--only", metavar="NAME", default="", help="suites whose names start so")
    arguments = parser.parse_args()
    total: Counter[str] = Counter()
    # One folder at a time, or two of the tests that take gigabytes could meet.
    for folder in arguments.folders:
        suites = [suite for suite in share_of(folder, arguments.folders)
                  if suite.name.startswith(arguments.only)]
        if arguments.fuzz and folder == arguments.folders[-1]:
            suites.insert(0, fuzz_suite())
        total += run_all(suites)
    if arguments.stress:
        total += run_all(stress_suites(arguments.stress))
    if not total:
        parser.error(f"no suite's name starts with '{arguments.only}'")
    must_run_all = os.geteuid() == 0 and bool(os.environ.get("CI"))
    if must_run_all and total["skipped"]:
        print("as root in CI, every test must run")
    print(f"{total['passed']} passed, {total['failed']} failed, {total['skipped']} skipped")
    return int(bool(total["failed"] or (must_run_all and total["skipped"])))


if __name__ == "__main__":
    sys.exit(main())
