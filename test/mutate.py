"""Break one rule at a time in a copy of the tree, and fail unless a test notices each break."""
import argparse
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import runner
from mutations import MUTATIONS, Mutation

PROGRAMS = {"unit": "test/unit/unit", "cm": "test/cm/cm", "sim": "test/sim/test-sim"}
TARGETS = [*PROGRAMS.values(), "test/interop/puppet", "test/interop/dissect"]

# Tried when the likely suites notice nothing.
WHOLE_SUITES = ["sim", "unit", "cm", "interop"]

FAILED_TEST = re.compile(r"^(?:\[FAIL\] (\w+::\w+)|(?:FAILED|ERROR) \S*?(\w+\.py::\w+))", re.M)


def copy_and_configure(tree: Path) -> None:
    shutil.copytree(runner.TESTS.parent, tree, symlinks=True,
                    ignore=shutil.ignore_patterns(".git", "build", "build-*"))
    subprocess.run(["meson", "setup", "build", "-Dtests=true", "-Db_lto=false",
                    "-Doptimization=1", "-Ddebug=false", "-Dwerror=true", "-Dc_args=-g1"],
                   cwd=tree, check=True, stdout=subprocess.DEVNULL)


def build(tree: Path) -> None:
    subprocess.run(["ninja", "--quiet", "-C", tree / "build", *TARGETS], check=True)


def command_of(tree: Path, suite: str) -> list[str]:
    program, _, part = suite.partition(":")
    if program in PROGRAMS:
        return [str(tree / "build" / PROGRAMS[program]), "-j1", "--fail-fast", "--color=never",
                f"--filter={part or '*'}/*"]
    # These tests are the same in both trees, and TEST_BUILD leads them to the broken build.
    path = runner.INTEROP if suite == "interop" else runner.INTEROP / suite
    return [*runner.pytest_command(path), "--exitfirst", "-rfE"]


def first_failure(tree: Path, suite: str) -> str | None:
    log = tree / "build/suite.log"
    status, _ = runner.execute(command_of(tree, suite), {"TEST_BUILD": str(tree / "build")}, log)
    if not status:
        return None
    found = FAILED_TEST.search(log.read_text(errors="replace"))
    return (found[1] or found[2]) if found else "the suite as a whole"


def catch(tree: Path, mutation: Mutation, more: list[str]) -> tuple[str, str] | None:
    """The suite and the test that notice a break."""
    path = tree / "lib" / mutation.file
    source = path.read_text()
    path.write_text(source.replace(mutation.right, mutation.wrong))
    try:
        build(tree)
        for suite in dict.fromkeys(mutation.suites.split() + more):
            if test := first_failure(tree, suite):
                return suite, test
        return None
    finally:
        path.write_text(source)


def try_all(tree: Path, mutations: list[Mutation], more: list[str]) -> bool:
    catches = []
    for mutation in mutations:
        caught = catch(tree, mutation, more)
        print(f"{mutation.name:36}", " ".join(caught) if caught else "UNNOTICED", flush=True)
        catches += [caught[0]] if caught else []
    # A suite that fails anyway has noticed nothing.
    build(tree)
    unsound = [suite for suite in sorted(set(catches)) if first_failure(tree, suite)]
    for suite in unsound:
        print(f"{suite} fails without any break")
    print(f"{len(catches)} of {len(mutations)} breaks were noticed")
    return len(catches) == len(mutations) and not unsound


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="breaks from test/mutations.py (default: all)")
    parser.add_argument("--likely", action="store_true", help="run only the likely suites")
    arguments = parser.parse_args()
    known = {mutation.name: mutation for mutation in MUTATIONS}
    for name in arguments.names or known:
        if name not in known:
            parser.error(f"there is no break named {name}")
        if not known[name].fits(runner.TESTS.parent):
            parser.error(f"{name} no longer fits lib/{known[name].file}")
    with tempfile.TemporaryDirectory() as scratch:
        tree = Path(scratch, "tree")
        copy_and_configure(tree)
        return int(not try_all(tree, [known[name] for name in arguments.names or known],
                               [] if arguments.likely else WHOLE_SUITES))


if __name__ == "__main__":
    sys.exit(main())
