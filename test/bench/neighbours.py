"""What idle QPs and a bulk QP do to the others of their worker, and what registering costs."""
import json
from dataclasses import asdict

from ratios import compare, print_json_row, print_table, series, verdict
from rig import MTU, Rig

IDLE_QPS = 200000
IDLE_BYTES_GOAL = 2048
BESIDE_BULK_GOAL_US = 50
SETTING = {"link": "memif", "progress": "caller", "mtu": MTU}


def report_idle(rig: Rig, rounds: int, as_json: bool) -> None:
    runs = [rig.program("mixbench", "idle", rig.seconds, *rig.cpus, IDLE_QPS)
            for _ in range(rounds)]
    row = compare("idle-qps", "mpps", 0.97, [run["beside_mpps"] for run in runs], "alone",
                  [run["alone_mpps"] for run in runs])
    size = max(run["bytes"] for run in runs)
    if as_json:
        print_json_row(row, "alone", SETTING | {"qps": IDLE_QPS, "bytes": size,
                                                "bytes_goal": IDLE_BYTES_GOAL})
    else:
        print_table(row.against, [row])
        print(f"each of the {IDLE_QPS} takes {size} bytes beside its queues  "
              f"<= {IDLE_BYTES_GOAL}: {verdict(size <= IDLE_BYTES_GOAL)}")


def report_bulk(rig: Rig, rounds: int, as_json: bool) -> None:
    runs = [rig.program("mixbench", "bulk", rig.seconds, *rig.cpus) for _ in range(rounds)]
    tail, middle, bulk = (series([run[key] for run in runs], key)
                          for key in ("p99_us", "p50_us", "gbps"))
    met = tail.best <= BESIDE_BULK_GOAL_US
    if as_json:
        print(json.dumps({"measure": "beside-bulk", "unit": "us", "dpverbs": asdict(tail),
                          "p50_us": asdict(middle), "bulk_gbps": asdict(bulk),
                          "goal": BESIDE_BULK_GOAL_US, "met": met} | SETTING))
    else:
        print(f"\n64 B latency beside a bulk QP, best and median: p99 {tail.best:.1f}, "
              f"{tail.median:.1f} us  <= {BESIDE_BULK_GOAL_US}: {verdict(met)}\n"
              f"p50 {middle.best:.1f}, {middle.median:.1f} us, while the bulk QP moves "
              f"{bulk.best:.1f}, {bulk.median:.1f} Gb/s")


def report_register(rig: Rig, rounds: int, as_json: bool) -> None:
    runs = [rig.program("regbench", rig.seconds) for _ in range(rounds)]
    row = compare("register", "p50_us", 1, [run["register_us"] for run in runs], "one copy",
                  [run["copy_us"] for run in runs])
    if as_json:
        print_json_row(row, "copy", {"hugepages": runs[0]["hugepages"], "progress": rig.progress})
    else:
        print_table(row.against, [row])
        print(f"64 KiB inside dpv_alloc_mr memory, on "
              f"{'hugepages' if runs[0]['hugepages'] else 'ordinary pages'}")
