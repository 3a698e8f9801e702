"""What a step asks of shared storage, as faultfs's log has it.

Lookups are `stat` calls and the steps of each path. Other metadata is opening a file, listing, creating, linking,
removing and syncing, which reach a metadata server in any case. Closes, and the opening of directories, are not in the
log. A read or a write is one request, of the size that the kernel chose.
"""
import collections
import re
import time
from pathlib import Path

import rig
from figures import Count, Result

Operations = dict[str, int]
IDLE_SECONDS = 4
NEW = 100
# Sharing with other nodes costs by the second, not by the step. The row `step` measures it.
APART = ",share=node"
KINDS = {"getattr": "lookups", "read": "reads", "write": "writes"}
COLUMNS = ("lookups", "metadata", "reads", "writes")


def take_counts() -> Operations:
    counts = collections.Counter(KINDS.get(name, "metadata") for name, _ in rig.take_operations())
    return {kind: counts[kind] for kind in COLUMNS}


def wake_ups(pid: int) -> int:
    return sum(map(int, re.findall(r"ctxt_switches:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())))


def is_asleep(pid: int) -> bool:
    before = wake_ups(pid)
    time.sleep(1.5)
    return wake_ups(pid) == before


def idle_checkpoints(store: Path) -> Count:
    with rig.closed_gate() as wait:
        step = rig.start(*rig.srun(store, 8, APART + ",checkpoint=1"), "sh", "-ec", f"{rig.standin(0, 10)}; {wait}")
        rig.await_waiting(step, 8)
        agent, = rig.pids_of("miopen-agent")
        rig.wait_until(lambda: is_asleep(agent), "the agent to have collected from its tasks")
        rig.take_operations()
        before = wake_ups(agent)
        time.sleep(IDLE_SECONDS)
        woken, operations = wake_ups(agent) - before, len(rig.take_operations())
    rig.expect("nothing new to save", rig.finish(step))
    return Count(f"{IDLE_SECONDS} checkpoints with nothing new", f"{operations} operations; the agent woke {woken} "
                 "times", "no operation, no CPU", operations == woken == 0)


def idle_finish(store: Path) -> Count:
    with rig.closed_gate() as wait:
        step = rig.start(*rig.cached(store), "sh", "-ec", f"{rig.standin(0, 10)}; {wait}")
        rig.await_waiting(step)
        rig.take_operations()
    rig.expect("nothing new to save", rig.finish(step))
    rig.settle()
    return Count("The end of a step with nothing new", f"{len(rig.take_operations())} operations, to record its counts")


def idle() -> Result:
    store = rig.served(rig.dataset(rig.USUAL).store)
    return Result(counts=[idle_finish(store), idle_checkpoints(store)])


def count_step(store: Path, tasks: int) -> dict[str, Operations]:
    """All tasks learn the same. A checkpoint saves by the same code as the end."""
    rig.take_operations()
    with rig.closed_gate() as wait:
        step = rig.start(*rig.srun(rig.served(store), tasks, APART), "sh", "-ec",
                         f"{rig.standin(rig.LARGE, NEW)}; {wait}")
        rig.await_waiting(step, tasks)
        start = take_counts()
    rig.expect(f"saved {NEW} kernels", rig.finish(step))
    rig.settle()
    return {"start": start, "save": take_counts()}


def count_duplicate(store: Path) -> Operations:
    """The save of a node that has learned what another has just saved."""
    with rig.closed_gate() as wait:
        late = rig.start(*rig.srun(rig.served(store), 1, APART), "sh", "-ec", f"{rig.standin(rig.LARGE, NEW)}; {wait}")
        rig.await_waiting(late)
        rig.run(*rig.cached(store), *rig.standin(rig.LARGE, NEW).split())
        rig.take_operations()
    rig.expect(f"saved {NEW} kernels", rig.finish(late))
    rig.settle()
    return take_counts()


def count_start(store: Path, program: str, keys: str = "") -> Operations:
    rig.take_operations()
    output = rig.run(*rig.srun(store, 8, APART + keys), *program.split())
    rig.expect(" compiled=0 " if program != "true" else "", output)
    rig.settle()
    return take_counts()


def small_store(top: Path, segments: int) -> Path:
    for number in range(segments):
        rig.run(*rig.cached(top / "store"), *rig.standin(10 * number, 10).split())
    return top / "store"


def count_metadata(segments: int, tasks: int) -> int:
    with rig.scratch() as top:
        phases = count_step(small_store(top, segments), tasks)
    return sum(counts["lookups"] + counts["metadata"] for counts in phases.values())


def count_layers(data: rig.Dataset) -> dict[str, Operations]:
    """The same entries from a seed, and the same kernels from a staged system directory, beneath an empty store."""
    program, library = rig.standin(0, 10), "/usr/local/lib/standin/libMIOpen.so.1"
    with rig.scratch() as top:
        system, store = rig.new_dir(top), rig.served(top / "store")
        kernels = next(data.native.glob("*.ukdb"))
        rig.run("cp", kernels, system / f"{kernels.stem}.kdb")
        return {"seed": count_start(store, program, f",seed={rig.served(data.store)}"),
                "sysdb": count_start(store, "true", f",sysdb={rig.served(system)},library={library}")}


def per_step() -> Result:
    data = rig.dataset(rig.USUAL)
    store = rig.served(data.store)
    with rig.copy_of(data.store, linked=True) as copy:
        phases = count_step(copy, 8)
        added = rig.store_bytes(copy) - rig.store_bytes(data.store)
    with rig.copy_of(data.store, linked=True) as copy:
        phases["duplicate"] = count_duplicate(copy)
    phases.update(count_layers(data), unused=count_start(store, "true"))

    labels = {"unused": "A step that never uses MIOpen", "start": "Start, from the store",
              "seed": "Start, from a `seed`", "sysdb": "Staging the kernels as a `sysdb`",
              "save": f"Saving {NEW} new kernels and find records",
              "duplicate": "Saving what another node has saved"}
    table = [["Per node", "Lookups", "Other metadata", "Reads", "Writes"],
             *([label, *(str(phases[name][kind]) for kind in COLUMNS)] for name, label in labels.items())]
    # Too few segments for a compaction.
    one, many, more = count_metadata(1, 1), count_metadata(1, 64), count_metadata(5, 1)
    count = Count("Metadata operations per node and step", f"{one} for 1 task, {many} for 64; {(more - one) / 8:g} "
                  "more for each segment", "the same for 1 and 64 tasks", one == many)
    return Result(counts=[count], table=table, data={
        **phases, "store_bytes": rig.store_bytes(data.store), "added_bytes": added, "new": NEW,
        "native_bytes": sum(file.stat().st_size for file in data.native.iterdir()),
        "sysdb_bytes": next(data.native.glob("*.ukdb")).stat().st_size})
