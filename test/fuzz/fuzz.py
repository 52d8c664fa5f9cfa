# SPDX-License-Identifier: BSD-3-Clause
"""Build the fuzz program with clang, and run its targets. See doc/fuzzing.md."""
import argparse
import os
import random
import re
import resource
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]

# Tracing comparisons would halve the speed, and the targets offer live values themselves.
# clang 14 does not define the macro by which the library knows of ASan.
C_ARGS = ("-gline-tables-only -fsanitize=fuzzer-no-link -fno-sanitize-recover=all "
          "-fno-sanitize-coverage=trace-cmp,indirect-calls,stack-depth -D__SANITIZE_ADDRESS__")
FLAGS = ["-len_control=0", "-entropic=0", "-reload=0", "-timeout=60", "-print_funcs=0"]
MAX_LENGTHS = {"parser": 1024, "options": 2048}
DEFAULT_MAX_LENGTH = 512
SMOKE_RUNS = {"parser": 10000, "options": 10000, "host": 100, "net": 100, "disk": 100}
SMOKE_DEFAULT_RUNS = 250

SETTINGS = [
    "device|192.0.2.1/24,2001:db8::1/64@5|192.0.2.9|0-1,1|drop=0.01,dup=1%,seed=1e3|0xffff,1|"
    "host|off",
    "devargs|net_tap0,iface=a,mtu=1500,persist,list=[0,2-4]",
    "eal|-l 0 -m 64 --file-prefix=a --log-level=help",
    "host|host,name=a,user=0|",
    "address|[2001:db8::1]:7471",
    "address|192.0.2.1:7471",
    "allow|192.0.2.0/24,2001:db8::1",
    "bw|-c|SRD|--op|write|-s|1.5MiB|-n|1e6|-q|2|-t|4|-m|1K|-b|--verify|--link|host",
    "bw|-c|ud|-a|-D|500ms|--port|net_null0|--progress=auto|--workers|2|--json",
    "lat|--op|fetch-add|-e|--srq|--server|--faults|drop=1|:7471",
]


@dataclass
class Outcome:
    passed: bool
    log: str
    cpu_seconds: float


def build(folder: Path, optimization: int) -> Path:
    """Returns the program."""
    if not (folder / "build.ninja").exists():
        subprocess.run(["meson", "setup", folder, ROOT, "-Dtests=true", "-Db_lto=false",
                        f"-Doptimization={optimization}", "-Ddebug=false", "-Db_lundef=false",
                        "-Db_sanitize=address,undefined", f"-Dc_args={C_ARGS}"],
                       env=os.environ | {"CC": "clang"}, stdout=subprocess.DEVNULL, check=True)
    subprocess.run(["ninja", "-C", folder, "build.ninja"], stdout=subprocess.DEVNULL, check=True)
    subprocess.run(["ninja", "--quiet", "-C", folder, "test/fuzz/fuzz"], check=True)
    return folder / "test/fuzz/fuzz"


def list_targets(program: Path) -> list[str]:
    environment = {name: value for name, value in os.environ.items() if name != "FUZZ_TARGET"}
    return subprocess.check_output([program], env=environment, text=True).split()


def sow(target: str, corpus: Path) -> None:
    """Any bytes make a script, so only the target that reads text needs more than chance."""
    chance = random.Random(target)
    if target == "options":
        seeds = [text.replace("|", "\n").encode() for text in SETTINGS]
    else:
        seeds = [chance.randbytes(16 * (1 + i)) for i in range(32)]
    corpus.mkdir(parents=True, exist_ok=True)
    for i, seed in enumerate(seeds):
        (corpus / f"seed-{i}").write_bytes(seed)


def children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run(program: Path, target: str, arguments: list[str], folder: Path) -> Outcome:
    """Findings are saved in the folder."""
    before = children_cpu()
    with tempfile.TemporaryDirectory() as scratch:
        done = subprocess.run(
            [program, *FLAGS, f"-max_len={MAX_LENGTHS.get(target, DEFAULT_MAX_LENGTH)}",
             f"-artifact_prefix={folder}/{target}-", *arguments],
            env=os.environ | {"FUZZ_TARGET": target, "TMPDIR": scratch,
                              "UBSAN_OPTIONS": "print_stacktrace=1"},
            stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace", check=False)
    return Outcome(done.returncode == 0, done.stdout, children_cpu() - before)


def smoke(program: Path, target: str, folder: Path) -> Outcome:
    runs = SMOKE_RUNS.get(target, SMOKE_DEFAULT_RUNS)
    with tempfile.TemporaryDirectory() as corpus:
        sow(target, Path(corpus))
        return run(program, target, ["-seed=1", f"-runs={runs}", corpus], folder)


def explore(program: Path, target: str, folder: Path, seconds: float) -> Outcome:
    """libFuzzer goes by the wall clock, so on a busy machine this takes several rounds."""
    corpus = folder / "corpus" / target
    total = Outcome(True, "", 0)
    sow(target, corpus)
    while total.passed and total.cpu_seconds < seconds:
        limit = max(round(seconds - total.cpu_seconds), 2)
        latest = run(program, target, [f"-max_total_time={limit}", str(corpus)], folder)
        total = Outcome(latest.passed, total.log + latest.log,
                        total.cpu_seconds + latest.cpu_seconds)
    return total


def report(target: str, outcome: Outcome, program: Path) -> None:
    if not outcome.passed:
        print(re.sub(r"^#\d+\t.*\n", "", outcome.log, flags=re.MULTILINE))
        print(f"{target}: FAILED. To replay it: FUZZ_TARGET={target} {program} FILE", flush=True)
        return
    rounds = re.findall(r"^#(\d+)\tDONE +cov: (\d+) ft: (\d+)", outcome.log, re.MULTILINE)
    runs = sum(int(count) for count, _, _ in rounds)
    print(f"{target:8}{outcome.cpu_seconds:7.1f} CPU s{runs:10} runs"
          f"{runs / outcome.cpu_seconds:7.0f}/s{rounds[-1][1]:>6} edges{rounds[-1][2]:>7} features",
          flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(prog="./run fuzz", description=__doc__)
    parser.add_argument("targets", nargs="*", metavar="TARGET", help="the default is all")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--seconds", type=float, default=600, help="of CPU time for each (600)")
    mode.add_argument("--smoke", action="store_true", help="a short run that is always the same")
    args = parser.parse_args()
    if args.seconds <= 0:
        parser.error("--seconds must be above 0")

    # A short run would never earn back the time that optimising takes.
    folder = ROOT / ("build-fuzz-smoke" if args.smoke else "build-fuzz")
    program = build(folder, 0 if args.smoke else 1)
    known = list_targets(program)
    for target in set(args.targets) - set(known):
        parser.error(f"there is no target '{target}': choose from {', '.join(known)}")
    failures = 0
    for target in args.targets or known:
        outcome = (smoke(program, target, folder) if args.smoke
                   else explore(program, target, folder, args.seconds))
        report(target, outcome, program)
        failures += not outcome.passed
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
