"""The load of one very large job on its file system, by arithmetic from the counts of one node."""
from typing import Any

NODES, TASKS, CHECKPOINT_SECONDS = 9_000, 72_000, 300


def volume(size: float) -> str:
    for unit, scale in (("TB", 1e12), ("GB", 1e9), ("MB", 1e6)):
        if size >= scale:
            return f"{size / scale:.3g} {unit}"
    return f"{size / 1e3:.3g} kB" if size else "0"


def project(data: dict[str, Any]) -> list[list[str]]:
    def row(label: str, phase: str, read: float, written: float) -> list[str]:
        counts = data[phase]
        return [label, f"{NODES * counts['metadata']:,}", f"{NODES * counts['lookups']:,}", volume(read),
                volume(written)]

    added = data["added_bytes"]
    rate = NODES / CHECKPOINT_SECONDS
    return [
        [f"{NODES:,} nodes, {TASKS:,} tasks", "Opens, listings and changes", "Lookups, if none is cached", "Read",
         "Written"],
        row("A step that never uses MIOpen", "unused", 0, 0),
        row("Start", "start", NODES * data["store_bytes"], 0),
        row("Start, with the entries in a `seed`", "seed", NODES * data["store_bytes"], 0),
        row("More at the job's first step, for a `sysdb` of those kernels", "sysdb", NODES * data["sysdb_bytes"], 0),
        ["A checkpoint or the end, nothing new", "0", "0", "0", "0"],
        row(f"A checkpoint, all nodes have the same {data['new']} new shapes", "duplicate", NODES * added, added),
        [f"The same, per second of the {CHECKPOINT_SECONDS} s interval", f"{rate * data['duplicate']['metadata']:,.0f}",
         f"{rate * data['duplicate']['lookups']:,.0f}", volume(rate * added), ""],
        row("The end, the same new shapes, at worst", "save", NODES * added, NODES * added),
        ["For comparison: the start of (c) or (d), a copy for each task", f"{2 * TASKS:,}", "",
         volume(TASKS * data["native_bytes"]), "0"],
    ]
