"""A trial of the soak, and proof that each of its checks can fail."""

import re
import sys

import pytest

from tools import BUILD, DPV, ROOT, finish, run, started

SOAK = [sys.executable, "-B", ROOT / "test/soak/soak.py", "--build", BUILD]
SERVICES = {"RC", "UC", "UD", "multicast", "RD", "XRC", "SRD", "raw", "raw-IPv6"}
# ASan's quarantine grows, so there the soak does not judge resident memory.
IS_SANITIZED = b"libasan" in DPV.read_bytes()

pytestmark = pytest.mark.usefixtures("namespaces")


def counts(output, subject):
    [line] = re.findall(rf"{subject}: (.*)", output)
    return {name: int(count) for count, name in re.findall(r"(\d+) (\w[\w-]*)", line)}


def test_a_short_soak_covers_every_service_and_trouble():
    output = run(*SOAK, "--seeds", 12, "--seconds", 0.1).stdout
    assert "12 seeds passed" in output
    assert set(counts(output, "connections")) == SERVICES
    assert set(counts(output, "troubles")) == {"kills", "pauses", "flaps"}
    assert counts(output, "verified")["MiB"] > 0


@pytest.mark.parametrize("sabotage, words", [
    ("send", "wrong byte: a message differs"),
    ("write", "wrong byte: a READ differs"),
    ("stall", "stalled for"),
    ("heap", "the hub's heap grew"),
    ("descriptors", "the hub's descriptors grew"),
    *([] if IS_SANITIZED else [("mapping", "the hub's memory grew")]),
])
def test_a_sabotaged_hub_fails_it(sabotage, words):
    with started(*SOAK, "--seeds", 0, "--seconds", 0.1, "--links", "host", "--hub", "sabotaged-hub",
                 "--patience", 1 if sabotage == "stall" else 45,
                 env={"SABOTAGE": sabotage}) as soak:
        done = finish(soak)
    assert done.returncode == 1 and words in done.stderr, done.stdout + done.stderr
