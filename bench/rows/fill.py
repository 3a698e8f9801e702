"""Fills, timed from outside: for how long the program's open() calls block."""
import collections
import contextlib
import functools
import shutil
import statistics
import subprocess
from pathlib import Path
from typing import Iterator

import rig
from figures import Comparison, Count, Result, megabytes

LOCAL = Path("/tmp")
TASKS = 8


def checked(data: rig.Dataset, output: str, tasks: int = 1) -> str:
    if rig.numbers("bytes", output) != [data.bytes()] * tasks:
        raise rig.Failure(f"expected {tasks} whole fills of {data.bytes()} bytes:\n{output}")
    return output


def time_fill(data: rig.Dataset, store: Path) -> float:
    return rig.elapsed(checked(data, rig.run(*rig.cached(store), "time-open", *data.names())))


def time_cp(source: Path, local: Path = LOCAL) -> float:
    with rig.scratch(local) as cache:
        return rig.timed("cp", "--reflink=never", *source.iterdir(), cache)


def time_attach(source: Path) -> float:
    kernels, records = next(source.glob("*.ukdb")), next(source.glob("*.txt"))
    with rig.scratch(LOCAL) as cache:
        return rig.timed("cp", records, cache) + rig.timed(
            rig.BASELINES / "attach", kernels, cache / kernels.name, "PRAGMA journal_mode=OFF; PRAGMA synchronous=OFF;")


def compare(what: str, rounds: int, data: rig.Dataset, store: Path, filled: Path, native: Path) -> list[Comparison]:
    times = rig.interleave(rig.Rounds.of(rounds), ours=functools.partial(time_fill, data, store),
                           cp=functools.partial(time_cp, filled), attach=functools.partial(time_attach, native))
    return [Comparison(what, "`cp`", times["ours"], times["cp"], limit=4, aim=1.5),
            Comparison(what, "`ATTACH`", times["ours"], times["attach"], limit=1)]


def one_task(size: int, rounds: int) -> Result:
    data = rig.dataset(size)
    return Result(compare(f"Fill, {size:,}", rounds, data, data.store, data.filled, data.native))


def usual() -> Result:
    return one_task(rig.USUAL, 21)


def large() -> Result:
    return one_task(rig.LARGE, 7)


def slow() -> Result:
    result = Result()
    for size, rounds in ((rig.USUAL, 3), (rig.LARGE, 2)):
        data = rig.dataset(size)
        places = [rig.served(path) for path in (data.store, data.filled, data.native)]
        with rig.replaced(rig.FAULTS, "latency=2"):
            result.comparisons += compare(f"Fill, {size:,}, slow store", rounds, data, *places)
    return result


def run_tasks(data: rig.Dataset, store: Path, tasks: int, script: str) -> str:
    output = checked(data, rig.run(*rig.srun(store, tasks), "sh", "-ec", script), tasks)
    rig.settle()
    return output


def time_further_task(data: rig.Dataset) -> float:
    """The tasks take turns, so that each has a core, as on a node with one for each."""
    output = run_tasks(data, data.store, TASKS, f"flock {data.filled} time-open {' '.join(data.names())}")
    return statistics.mean(end - start for start, end in rig.spans(output)[1:])


def time_further_cp(data: rig.Dataset, local: Path) -> float:
    with rig.scratch(local) as top:
        return statistics.mean([rig.timed("cp", "--reflink=never", *data.filled.iterdir(), rig.new_dir(top))
                                for _ in range(TASKS)][1:])


def compare_further(what: str, data: rig.Dataset, local: Path) -> Comparison:
    times = rig.interleave(rig.Rounds.of(9), ours=functools.partial(time_further_task, data),
                           cp=functools.partial(time_further_cp, data, local))
    return Comparison(what, "`cp`", times["ours"], times["cp"], limit=1.2)


def time_all_tasks(data: rig.Dataset) -> float:
    return rig.elapsed(run_tasks(data, data.store, TASKS, f"exec time-open {' '.join(data.names())}"))


def time_all_cps(data: rig.Dataset) -> float:
    with rig.scratch(LOCAL) as top:
        return rig.elapsed(rig.run("srun", "-w", "n1", "-n", TASKS, "sh", "-c",
                                   f"exec time-command cp {data.filled}/* $(mktemp -d -p {top})"))


def count_opens(data: rig.Dataset) -> Count:
    store = rig.served(data.store)
    rig.take_operations()
    run_tasks(data, store, TASKS, f"exec time-open {' '.join(data.names())}")
    opens = collections.Counter(path for name, path in rig.take_operations() if name == "open")
    return Count(f"Reads of the store for {TASKS} tasks", f"{sum(opens.values())} opens of {len(opens)} segments",
                 "once", set(opens.values()) == {1})


def eight_tasks() -> Result:
    data = rig.dataset(rig.USUAL)
    together = rig.interleave(rig.Rounds.of(9), ours=functools.partial(time_all_tasks, data),
                              cp=functools.partial(time_all_cps, data))
    return Result([compare_further(f"Fill of each further task of {TASKS}", data, LOCAL),
                   Comparison(f"Fill of {TASKS} tasks at once", f"{TASKS} `cp`", together["ours"], together["cp"])],
                  [count_opens(data)])


@contextlib.contextmanager
def xfs_image() -> Iterator[Path]:
    """Mounted in n1's private namespace; the loop device goes with the mount."""
    if not shutil.which("mkfs.xfs"):
        raise rig.Untried("there is no mkfs.xfs, of the package xfsprogs")
    with rig.scratch(LOCAL) as top:
        image, local = top / "image", rig.new_dir(top)
        rig.run("truncate", "-s", "4G", image)
        rig.run("mkfs.xfs", "-q", "-m", "reflink=1", image)
        if subprocess.run(["mount", "-o", "loop", image, local]).returncode:
            raise rig.Untried("an XFS image cannot be mounted")
        try:
            local.chmod(0o1777)
            yield local
        finally:
            subprocess.run(["umount", "--lazy", local], check=True)


def space_of_tasks(data: rig.Dataset, tasks: int, local: Path = LOCAL) -> tuple[int, str]:
    """What a step holds of the node's file system once all of its tasks are warm, and the step's output."""
    before = shutil.disk_usage(local).used
    with rig.closed_gate() as wait:
        step = rig.start(*rig.srun(data.store, tasks), "sh", "-ec", f"time-open {' '.join(data.names())}; {wait}")
        output = rig.await_waiting(step, tasks)
        used = shutil.disk_usage(local).used - before
    output += rig.finish(step)
    rig.settle()
    return used, output


def reflinks() -> Result:
    data = rig.dataset(rig.USUAL)
    with xfs_image() as local, rig.replaced(rig.SITE_CONFIG, f"local={local}\n"):
        used, output = space_of_tasks(data, TASKS, local)
        checked(data, output, TASKS)
        return Result([compare_further("Fill of each further task, XFS", data, local)],
                      [Count(f"Space for {TASKS} tasks on XFS", f"{megabytes(used)}; a copy is "
                             f"{megabytes(data.bytes())}", "reflinks", used < 2 * data.bytes())])
