"""UCX's shared-memory transport, as its own ucx_perftest measures it."""
import re
import subprocess

# About what it moves in a second. The program takes a count, and no duration.
BYTES_A_SECOND = 20 << 30

# The two ends meet over TCP, so they get a network namespace to themselves.
SCRIPT = """
ip link set lo up
export UCX_TLS=sm,self
timeout 60 taskset -c "$1" ucx_perftest >/dev/null &
while kill -0 $! && [ -z "$(ss -Hlt)" ]; do sleep 0.01; done
timeout 60 taskset -c "$2" ucx_perftest 127.0.0.1 -t ucp_put_bw -s "$3" -n "$4" -w 1000 -f
wait
"""


def put_gbps(size: int, seconds: float, cpus: list[int]) -> float | None:
    """The bandwidth of puts between two processes, or None if the program gave no result."""
    count = int(seconds * BYTES_A_SECOND / size) + 1
    words = [str(number) for number in (*cpus, size, count)]
    done = subprocess.run(["unshare", "-Urn", "sh", "-c", SCRIPT, "sh", *words],
                          stdout=subprocess.PIPE, text=True)
    row = re.search(rf"^\s*{count}\s.*", done.stdout, re.MULTILINE)
    # The sixth column is the overall bandwidth, in MiB/s.
    return float(row[0].split()[5]) * 2**20 * 8 / 1e9 if row else None
