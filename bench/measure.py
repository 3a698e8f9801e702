"""Runs the benchmark's rows inside the cluster that bench/run has started."""
import argparse
import json
import os
import platform
import re
import sys
import time
from pathlib import Path
from typing import Callable

import rig
from figures import Result, counts_table, markdown, times_table
from rows import chain, crowds, fill, first_job, launch, memory, operations, save, sharing

ROWS: dict[str, Callable[[], Result]] = {
    "first": first_job.default_mode,
    "first-normal": first_job.normal_mode,
    "sharing": sharing.sharing,
    "chain": chain.chain,
    "warm": chain.warm,
    "launch": launch.launch,
    "off": launch.off,
    "fill": fill.usual,
    "fill-large": fill.large,
    "fill-private": fill.private,
    "fill-slow": fill.slow,
    "save": save.save,
    "save-slow": save.slow,
    "idle": operations.idle,
    "operations": operations.per_step,
    "memory": memory.peaks,
    "space": fill.space,
    "nodes": crowds.nodes,
    "step": crowds.step,
    "jobs": crowds.jobs,
}


def describe_machine() -> str:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.M)
    memory_gb = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    store_type = rig.run("findmnt", "-no", "FSTYPE", "-T", rig.PROJECT).split()[0]
    return (f"{os.cpu_count()} cores of {model[1] if model else platform.machine()}, {memory_gb:.0f} GB of memory, "
            f"Linux {platform.release().split('-')[0]}, Slurm {rig.run('sinfo', '-V').split()[-1]}, "
            f"SQLite {rig.run('sqlite3', '--version').split()[0]}, the store on {store_type}")


def measure(name: str) -> Result:
    rig.settle()
    load = os.getloadavg()[0]
    try:
        result = ROWS[name]()
    except rig.Untried as why:
        result = Result(untried=str(why))
    result.load = load
    return result


def show(result: Result) -> None:
    for table in (times_table([result]), counts_table([result]), result.table):
        if len(table) > 1:
            print(markdown(table).replace("**", ""), end="\n\n", flush=True)
    if result.untried:
        print(f"untried: {result.untried}\n", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench")
    parser.add_argument("result", type=Path)
    parser.add_argument("--only", default=",".join(ROWS))
    parser.add_argument("--repeats", type=int)
    arguments = parser.parse_args()
    names = arguments.only.split(",")
    for name in set(names) - set(ROWS):
        parser.error(f"there is no row {name!r}; use {', '.join(ROWS)}")
    if arguments.repeats is not None and arguments.repeats < 1:
        parser.error("REPEATS must be 1 or more")
    rig.Rounds.given = arguments.repeats

    earlier = json.loads(arguments.result.read_text())["rows"] if arguments.result.exists() else {}
    rows = {name: None if name in names else earlier.get(name) for name in ROWS}
    failed = []
    for name in names:
        start = time.monotonic()
        try:
            result = measure(name)
            rows[name] = result.to_json()
            print(f"== {name} ({time.monotonic() - start:.0f} s, at a load of {result.load:.1f})")
            show(result)
        except rig.Failure as failure:
            print(f"bench: {name}: {failure}", file=sys.stderr)
            failed.append(name)
        arguments.result.write_text(json.dumps({"machine": describe_machine(), "rows": rows}, indent=1) + "\n")
    if failed:
        print(f"bench: could not measure {', '.join(failed)}", file=sys.stderr)
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
