"""The load of one very large job on its file system, by arithmetic from the counts of one node."""
from typing import Any

NODES, TASKS = 9_000, 72_000


def volume(size: float) -> str:
    for unit, scale in (("TB", 1e12), ("GB", 1e9), ("MB", 1e6)):
        if size >= scale:
            return f"{size / scale:.3g} {unit}"
    return f"{size / 1e3:.3g} kB" if size else "0"


def project(data: dict[str, Any], crowd: dict[str, Any]) -> list[list[str]]:
    def row(label: str, phase: str, read: float, written: float) -> list[str]:
        counts = data[phase]
        return [label, f"{NODES * counts['metadata']:,}", f"{NODES * counts['lookups']:,}", volume(read),
                volume(written)]

    added = data["added_bytes"]
    return [
        [f"{NODES:,} nodes, {TASKS:,} tasks", "Opens, listings and changes", "Lookups, if none is cached", "Read",
         "Written"],
        row("A step that never uses MIOpen", "unused", 0, 0),
        row("Start", "start", NODES * data["store_bytes"], 0),
        row("Start, with the entries in a `seed`", "seed", NODES * data["store_bytes"], 0),
        row("More at the job's first step, for a `sysdb` of those kernels", "sysdb", NODES * data["sysdb_bytes"], 0),
        ["The end, nothing new, on all nodes but the first", "0", "0", "0", "0"],
        row(f"The end, all nodes have the same {data['new']} new shapes, at best", "duplicate", NODES * added, added),
        row("The same, at worst", "save", NODES * added, NODES * added),
        ["The end, each node has shapes of its own, with all compaction", f"{NODES * crowd['metadata']:,.0f}",
         f"{NODES * crowd['lookups']:,.0f}", "", ""],
        ["Sharing while all nodes learn, a second, with the lookups", f"{crowd['rate']:,.0f}", "", "", ""],
        ["For comparison: the start of (c) or (d), a copy for each task", f"{2 * TASKS:,}", "",
         volume(TASKS * data["native_bytes"]), "0"],
    ]
