"""How long a step's processes wait for their warm caches.

Tasks are warm when the last has its answer from the agent, counted from the first one's question. `cp` copies MIOpen's
own files with the same entries, once; those files are also what a "copy" means. The stand-in's entries have the usual
sizes of real ones: a key of 1 KB and a compressed kernel of 5.5 KB. Each cache file has five segments, as a store has
between compactions. Each run's output is checked, so a cold or partial fill gives no figure.
"""
import collections
import functools
import shutil
from pathlib import Path

import rig
from figures import Comparison, Count, Result, megabytes

LOCAL = Path("/tmp")
TASKS = 8


def time_fill(data: rig.Dataset, store: Path, tasks: int, *environment: str) -> float:
    """From the first process's question to the last one's answer."""
    output = rig.run(*rig.srun(store, tasks), "env", *environment, "time-hello", data.size)
    rig.settle()
    if rig.numbers("kernels", output) != [3] * tasks or rig.numbers("bytes", output) != [data.record_bytes()] * tasks:
        raise rig.Failure(f"expected {tasks} warm caches with {data.record_bytes()} bytes of records:\n{output}")
    return rig.elapsed(output)


def time_cp(source: Path) -> float:
    with rig.scratch(LOCAL) as cache:
        return rig.timed("cp", "--reflink=never", *source.iterdir(), cache)


def compare(what: str, rounds: int, data: rig.Dataset, store: Path, native: Path) -> Comparison:
    times = rig.interleave(rig.Rounds.of(rounds), ours=functools.partial(time_fill, data, store, TASKS),
                           cp=functools.partial(time_cp, native))
    return Comparison(what, "one `cp`", times["ours"], times["cp"], limit=4, aim=2)


def count_opens(data: rig.Dataset) -> Count:
    store = rig.served(data.store)
    rig.take_operations()
    time_fill(data, store, TASKS)
    opens = collections.Counter(path for name, path in rig.take_operations() if name == "open" and ".seg" in path)
    return Count(f"Reads of the store for {TASKS} tasks", f"{sum(opens.values())} opens of {len(opens)} segments",
                 "once", set(opens.values()) == {1})


def eight_tasks(size: int, rounds: int) -> Comparison:
    data = rig.dataset(size)
    return compare(f"{TASKS} tasks are warm, {size:,}", rounds, data, data.store, data.native)


def usual() -> Result:
    return Result([eight_tasks(rig.USUAL, 15)], [count_opens(rig.dataset(rig.USUAL))])


def large() -> Result:
    return Result([eight_tasks(rig.LARGE, 5)])


def slow() -> Result:
    data = rig.dataset(rig.USUAL)
    store, native = rig.served(data.store), rig.served(data.native)
    with rig.replaced(rig.FAULTS, "latency=2"):
        return Result([compare(f"{TASKS} tasks are warm, {data.size:,}, slow store", 3, data, store, native)])


def system_with_kernels(top: Path, data: rig.Dataset) -> str:
    """A system directory with a kernel database of its own, beside which MIOpen would not open ours."""
    rig.run("sqlite3", top / f"{data.kernels().stem}.kdb", rig.run("sqlite3", data.kernels(), ".schema kern_db"))
    return f"MIOPEN_SYSTEM_DB_PATH={top}"


def private() -> Result:
    data = rig.dataset(rig.USUAL)
    with rig.scratch() as top:
        times = rig.interleave(rig.Rounds.of(7), cp=functools.partial(time_cp, data.native), ours=functools.partial(
            time_fill, data, data.store, TASKS, system_with_kernels(top, data)))
    return Result([Comparison(f"{TASKS} tasks are warm, {data.size:,}, beside a system `.kdb`", "one `cp`",
                              times["ours"], times["cp"])])


def space_of_tasks(data: rig.Dataset, *environment: str) -> tuple[int, int]:
    """What a step holds of the node's file system once its tasks are warm, and the fewest kernels that one got."""
    before = shutil.disk_usage(LOCAL).used
    with rig.closed_gate() as wait:
        step = rig.start(*rig.srun(data.store, TASKS), "env", *environment, "sh", "-ec",
                         f"(echo 0 {data.size}; {wait}) | grep --line-buffered ^0 | standin --bulk -")
        output = rig.await_waiting(step, TASKS, "cached=")
        used = shutil.disk_usage(LOCAL).used - before
    output += rig.finish(step)
    rig.settle()
    return used, int(min(rig.numbers("cached", output)))


def space() -> Result:
    result = Result()
    for size in (rig.USUAL, rig.LARGE):
        data = rig.dataset(size)
        used, served = space_of_tasks(data)
        result.counts.append(Count(
            f"Node-local space, {TASKS} tasks, {size:,}", f"{megabytes(used)}, or {used / data.bytes():.2f} copies; "
            f"{served:,} kernels served", "1.5 copies, all served", used <= 1.5 * data.bytes() and served == size))
    data = rig.dataset(rig.USUAL)
    with rig.scratch() as top:
        used, _ = space_of_tasks(data, system_with_kernels(top, data))
    result.counts.append(Count(f"Node-local space, {TASKS} tasks, {data.size:,}, beside a system `.kdb`",
                               f"{megabytes(used)}, or {used / data.bytes():.1f} copies"))
    return result
