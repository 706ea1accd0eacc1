"""Runs a program on stock RocksDB and with Skipstone preloaded, in turns, and compares the two.

The program is run once for each stage, as `COMMAND FOLDER KEYS STAGE`, and the stages share the folder. The stage
called `leave` always runs without Skipstone. The program prints two kinds of line:

    result ANYTHING       must be the same with Skipstone and without
    seconds NUMBER NAME   the time that one part of its work took

This fails if the results differ, or if the gate answered nothing.
"""

import argparse
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path


@dataclass
class Run:
    results: list[str] = field(default_factory=list)
    seconds: dict[str, float] = field(default_factory=dict)
    gate: Counter[str] = field(default_factory=Counter)


def run_stages(arguments: argparse.Namespace, preloaded: bool) -> Run:
    run = Run()
    with tempfile.TemporaryDirectory() as folder:
        skipstone = {
            "LD_PRELOAD": arguments.library,
            "SKIPSTONE": os.environ.get("SKIPSTONE", "auto:10"),
            "SKIPSTONE_METRICS": f"{folder}/%p.prom",
        }
        for stage in arguments.stages.split():
            environment = {**os.environ, **(skipstone if preloaded and stage != "leave" else {})}
            command = [*arguments.command, folder, str(arguments.keys), stage]
            started = time.monotonic()
            printed = subprocess.check_output(command, env=environment, cwd=folder, text=True)
            run.seconds[f"{stage}: the whole process"] = time.monotonic() - started
            run.results += re.findall(r"^result (.*)$", printed, re.MULTILINE)
            for seconds, name in re.findall(r"^seconds (\S+) (.*)$", printed, re.MULTILINE):
                run.seconds[f"{stage}: {name}"] = float(seconds)
        for page in Path(folder).glob("*.prom"):
            samples = re.findall(r'^skipstone_gate_keys_total{.*="(\w+)"} (\d+)$', page.read_text(), re.MULTILINE)
            for outcome, keys in samples:
                run.gate[outcome] += int(keys)
    return run


def print_times(rounds: list[tuple[Run, Run]]) -> None:
    print("| Seconds | Stock | Skipstone | Speed-up, and its extremes |\n|---|---|---|---|")
    for name in rounds[0][0].seconds:
        times = [(stock.seconds[name], ours.seconds[name]) for stock, ours in rounds]
        stock_time, our_time = (statistics.median(side) for side in zip(*times))
        ratios = [stock / ours for stock, ours in times]
        spread = f"{statistics.median(ratios):.2f} ({min(ratios):.2f}–{max(ratios):.2f})"
        print(f"| {name} | {stock_time:.2f} | {our_time:.2f} | {spread} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--library", required=True, help="the path of libskipstone_preload.so")
    parser.add_argument("--keys", type=int, required=True)
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument("--stages", default="run", help="their names, with spaces between")
    parser.add_argument("command", nargs="+")
    arguments = parser.parse_args()

    rounds: list[tuple[Run, Run]] = []
    for number in range(arguments.rounds):
        order = (False, True) if number % 2 == 0 else (True, False)
        runs = {preloaded: run_stages(arguments, preloaded) for preloaded in order}
        stock, ours = runs[False], runs[True]
        if not stock.results or ours.results != stock.results:
            sys.exit(f"the results differ\nstock:     {stock.results}\nSkipstone: {ours.results}")
        if ours.gate["rejected"] == 0:
            sys.exit("the gate answered no lookup")
        rounds.append((stock, ours))

    ours = rounds[-1][1]
    print("The same with Skipstone and without:", *ours.results, sep="\n  ")
    print("Keys at the gate:", ", ".join(f"{keys:,} {outcome}" for outcome, keys in ours.gate.items()))
    print_times(rounds)


if __name__ == "__main__":
    main()
