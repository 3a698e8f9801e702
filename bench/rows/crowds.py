"""Many writers on one store. Each is a real `miopen-cache run`, with an agent of its own."""
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import rig
from figures import Count, Result

CROWD, AT_A_TIME, ENTRIES = 1000, 8, 20


def added_by_nodes(count: int) -> int:
    """The nodes start one by one, learn the same but for their timings, and all end at once."""
    with rig.scratch() as top, rig.scratch(Path("/tmp")) as local:
        store, nodes = top / "store", []
        # With files that the store knows, agents can do without inotify, of which one user has too few instances.
        rig.run(*rig.cached(store), *rig.standin(ENTRIES, 1).split())
        before = rig.store_bytes(store)
        with rig.closed_gate() as wait:
            for _ in range(count):
                nodes.append(rig.start(*rig.cached(store, "--local", rig.new_dir(local)), "sh", "-ec",
                                       f"NOGPU_JITTER=3 {rig.standin(0, ENTRIES)}; {wait}"))
                rig.await_waiting(nodes[-1])
        for node in nodes:
            rig.expect(f"saved {ENTRIES} kernels, {ENTRIES} find records", rig.finish(node))
        rig.settle()
        return rig.store_bytes(store) - before


def nodes() -> Result:
    one, crowd = added_by_nodes(1), added_by_nodes(CROWD)
    return Result(counts=[Count(f"{CROWD:,} nodes save the same at once", f"{crowd / one:.2f} times the bytes of one",
                                "2 times", crowd <= 2 * one)])


def most_segments_after(store: Path, job: int) -> int:
    rig.expect("saved 1 kernel", rig.run(*rig.cached(store), *rig.standin(job, 1).split()))
    return max(sum(name.endswith(".seg") for name in names) for _, _, names in os.walk(store))


def jobs() -> Result:
    with rig.scratch() as top, ThreadPoolExecutor(AT_A_TIME) as pool:
        most = max(pool.map(most_segments_after, [top / "store"] * CROWD, range(CROWD)))
        rig.settle()
        rig.expect(f"compiled=0 cached={CROWD} ", rig.run(*rig.cached(top / "store"), *rig.standin(0, CROWD).split()))
    return Result(counts=[Count(f"{CROWD:,} jobs with new entries, {AT_A_TIME} at a time",
                                f"at most {most} segments per cache file", "64", most <= 64)])
