"""dpv with several workers at each end."""
import os

import pytest

from tools import OPS, dpv, results


@pytest.mark.parametrize("flags", [
    *(f"bw --op {op} -s 8" for op in OPS),
    "bw --op write -s 64K --progress dedicated",
    "bw -s 5000 --srq",
    "bw -s 5000 -e -b",
    "bw --op read -s 20000 --faults drop=0.01,dup=0.01,reorder=0.01",
    "bw -c UC -s 5000",
    "bw -c UD -s 1000",
    "bw -s 3000 --link tap",
    "bw -s 9000 --link af_packet",
    "lat -s 100",
])
def test_every_byte_arrives(flags):
    (row,) = results(f"{flags} --workers 3 -q 4 -n 200 --verify")
    assert row["workers"] == 3
    assert row["verified"] >= 800 and not row["lost"]


def test_each_cpu_named_gets_a_dedicated_worker():
    cpus = sorted(os.sched_getaffinity(0))[:2]
    (row,) = results("bw -c UC --port net_null0 --progress dedicated -q 2 -n 10 --cpus",
                     ",".join(map(str, cpus)))
    assert row["workers"] == len(cpus)


def test_info_takes_the_flag():
    assert "host" in dpv("info --workers 2").stdout


@pytest.mark.parametrize("flags, words", [
    ("--workers 0", "--workers"),
    ("--workers 17", "--workers"),
    ("--workers 2 --progress caller", "auto or dedicated"),
])
def test_bad_counts(flags, words):
    assert words in dpv(f"bw {flags}", status=2).stderr
