"""Running the built programs as a user would."""
import json
import os
import re
import signal
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("TEST_BUILD", ROOT / "build")).resolve()
DPV = BUILD / "app/dpv"
ATOMICS = ["fetch-add", "cmp-swap"]
OPS = ["send", "write", "read", *ATOMICS]

# Only a hang takes this long.
PATIENCE = 60

SANITIZER_REPORT = re.compile(r"Sanitizer|runtime error:")


def environment(extra=None):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("DPV_")}
    return inherited | (extra or {})


@contextmanager
def started(*command, env=None, **popen):
    """A process in a group of its own, of which nothing outlives the block."""
    popen = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE,
             "text": True} | popen
    with subprocess.Popen([str(word) for word in command], env=environment(env),
                          start_new_session=True, **popen) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def finish(process, patience=PATIENCE):
    """Wait until the process, and each child that shares its output, has ended."""
    out, err = process.communicate(timeout=patience)
    assert not SANITIZER_REPORT.search(err or ""), err
    return subprocess.CompletedProcess(process.args, process.returncode, out, err)


def run(*command, status=0, patience=PATIENCE, **options):
    with started(*command, **options) as process:
        done = finish(process, patience)
    assert done.returncode == status, f"{done.stdout}\n{done.stderr}"
    return done


def way_to_unshare():
    """The words that run a command in a new network namespace."""
    for words in (["unshare", "-n"], ["unshare", "-Urn"]):
        if not subprocess.run([*words, "true"], stderr=subprocess.DEVNULL).returncode:
            return words
    pytest.skip("this user may not make a network namespace")


def dpv(words, *more, **options):
    return run(DPV, *words.split(), *more, **options)


def results(words, *more, **options):
    return [json.loads(line) for line in dpv(words, *more, "--json", **options).stdout.splitlines()]


def result(words, *more, **options):
    [only] = results(words, *more, **options)
    return only


def assert_all_verified(row, messages):
    assert (row["messages"], row["verified"]) == (messages, messages)
    assert (row["errors"], row["lost"]) == (0, 0)


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.01)
    return value


def frames(capture, *fields, only="infiniband"):
    """The fields of each frame in a capture, as tshark decodes them."""
    columns = [word for field in fields for word in ("-e", field)]
    out = run("tshark", "-n", "-r", capture, "-Y", only, "-T", "fields", *columns).stdout
    return [tuple(line.split("\t")) for line in out.splitlines()]
