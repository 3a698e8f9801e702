"""Many writers on one store. Each is a real `miopen-cache run`, with an agent of its own."""
import os
import resource
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import rig
from figures import Count, Result

CROWD, AT_A_TIME, ENTRIES = 1000, 8, 4
# So many agents use up their user's inotify instances, on the whole machine, so they get a user id that nobody has.
AS_STRANGER = ["setpriv", "--reuid=61999", "--regid=61999", "--clear-groups"]


def start_node(store: Path, parent: Path, script: str) -> "subprocess.Popen[str]":
    local = rig.new_dir(parent)
    local.chmod(0o1777)
    return rig.start(*AS_STRANGER, "env", f"TMPDIR={local}", *rig.cached(store, "--local", local, "--checkpoint", 0),
                     "sh", "-ec", script, user="root")


def added_by_nodes(count: int) -> int:
    """The nodes start one by one, learn the same but for their timings, and all end at once."""
    with rig.scratch(rig.WORK) as top, rig.scratch(Path("/tmp")) as local:
        store, nodes = top / "store", []
        top.chmod(0o1777)
        local.chmod(0o755)
        # With files that the store knows, an agent can do without inotify.
        rig.finish(start_node(store, local, rig.standin(ENTRIES, 1)))
        before = rig.store_bytes(store)
        with rig.closed_gate() as wait:
            for _ in range(count):
                nodes.append(start_node(store, local, f"NOGPU_JITTER=3 {rig.standin(0, ENTRIES)}; {wait}"))
                rig.await_waiting(nodes[-1])
        for node in nodes:
            rig.expect(f"saved {ENTRIES} kernels, {ENTRIES} find records", rig.finish(node))
        rig.settle()
        return rig.store_bytes(store) - before


def nodes() -> Result:
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))  # a pipe to each node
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
