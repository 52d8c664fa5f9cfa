"""Reading ucx_perftest's results, and measuring UCX's shared-memory transport with it."""
import re
import subprocess

from ratios import BenchError
from rig import MEET_OVER_TCP, environment

# About what it moves in a second. The program takes a count, and no duration.
BYTES_A_SECOND = 20 << 30


def final_row(output: str, count: int) -> list[str]:
    """The columns that ucx_perftest -f prints after so many messages."""
    if not (row := re.search(rf"^\s*{count}\s.*", output, re.MULTILINE)):
        raise BenchError("ucx_perftest gave no result")
    return row[0].split()


def gbps_of(row: list[str] | list[float]) -> float:
    """The sixth column is the overall bandwidth, in MiB/s."""
    return float(row[5]) * 2**20 * 8 / 1e9


def put_gbps(size: int, seconds: float, cpus: list[int]) -> float:
    """The bandwidth of puts between two processes."""
    count = int(seconds * BYTES_A_SECOND / size) + 1
    client = f"ucx_perftest 127.0.0.1 -t ucp_put_bw -s {size} -n {count} -w 1000 -f"
    done = subprocess.run(
        ["unshare", "-Urn", "sh", "-c", MEET_OVER_TCP, "sh", *map(str, cpus), "ucx_perftest",
         client], env=environment(UCX_TLS="sm,self"), stdout=subprocess.PIPE, text=True)
    return gbps_of(final_row(done.stdout, count))
