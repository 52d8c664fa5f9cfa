"""The sums and the table for two sides that have taken turns."""
import json
import statistics
import sys
from collections.abc import Mapping
from dataclasses import asdict, dataclass

UNITS = {"gbps": "Gb/s", "mpps": "M/s", "kiops": "k/s", "p50_us": "us", "p99_us": "us"}
LATENCY = "p50_us"


class BenchError(Exception):
    pass


@dataclass(frozen=True)
class Series:
    best: float
    median: float
    samples: list[float]


@dataclass(frozen=True)
class Comparison:
    measure: str
    unit: str
    dpverbs: Series
    against: str
    baseline: Series
    best_ratio: float
    median_ratio: float
    goal: float | None
    met: bool | None


def is_time(key: str) -> bool:
    return key.endswith("_us")


def series(samples: list[float], key: str) -> Series:
    best = min(samples) if is_time(key) else max(samples)
    return Series(best, statistics.median(samples), samples)


def compare(name: str, key: str, goal: float | None, ours: list[float], against: str,
            theirs: list[float]) -> Comparison:
    dpverbs, baseline = series(ours, key), series(theirs, key)
    ratio = dpverbs.best / baseline.best
    met = None
    if goal is not None:
        met = ratio <= goal if is_time(key) else ratio >= goal
    return Comparison(name, UNITS[key], dpverbs, against, baseline, ratio,
                      dpverbs.median / baseline.median, goal, met)


def show_progress(text: str) -> None:
    if sys.stderr.isatty():
        print(f"\r{text:40}\r", end="", file=sys.stderr, flush=True)


def verdict(met: bool | None) -> str:
    return "met" if met else "MISSED"


def print_json_row(row: Comparison, baseline_key: str, more: Mapping[str, object]) -> None:
    fields = {**asdict(row), **more}
    fields[baseline_key] = fields.pop("baseline")
    print(json.dumps(fields))


def print_table(against: str, comparisons: list[Comparison]) -> None:
    print(f"\n{'':23}{'dpverbs':>18}{against:>18}{'ratio':>16}")
    print(f"{'':23}" + f"{'best':>9}{'median':>9}" * 2 + f"{'best':>8}{'median':>8}  goal")
    for row in comparisons:
        figures = (row.dpverbs.best, row.dpverbs.median, row.baseline.best, row.baseline.median)
        bound = "<=" if row.unit == UNITS[LATENCY] else ">="
        goal = f"  {bound} {row.goal}: {verdict(row.met)}" if row.goal else ""
        print(f"{row.measure:18}{row.unit:5}" + "".join(f"{figure:9.3f}" for figure in figures)
              + f"{row.best_ratio:8.2f}{row.median_ratio:8.2f}{goal}")
