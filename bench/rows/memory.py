"""What the helpers take of a node's memory, and the caches of its local space."""
import re
from pathlib import Path

import rig
from figures import Count, Result, megabytes
from rows.fill import space_of_tasks


def helper_peaks(store: Path, first: int, count: int) -> list[tuple[int, str]]:
    output = rig.run("peak-memory", *rig.cached(store), *rig.standin(first, count).split())
    return [(1024 * int(size), name) for name, size in re.findall(r"^peak (miopen-\S+)\s+(\d+)", output, re.M)]


def peaks_of_saving_all() -> list[tuple[int, str]]:
    with rig.scratch() as top:
        found = helper_peaks(top / "store", 0, rig.LARGE)
        rig.expect(f"warmed {rig.LARGE} kernels", rig.run(*rig.cached(top / "store"), *rig.standin(0, 1).split()))
    return found


def peaks_until_compaction() -> list[tuple[int, str]]:
    found = []
    with rig.copy_of(rig.dataset(rig.LARGE).store, linked=True) as store:
        for step in range(64):
            found += helper_peaks(store, rig.LARGE + step, 1)
            if any(name == "miopen-compact" for _, name in found):
                return found
    raise rig.Failure("no step started a compaction")


def idle_agent(data: rig.Dataset) -> int:
    with rig.closed_gate() as wait:
        step = rig.start(*rig.srun(data.store, 1), "sh", "-ec", f"{rig.standin(0, 10)}; {wait}")
        rig.await_waiting(step)
        agent, = rig.pids_of("miopen-agent")
        sizes = re.findall(r"^Private_\w+: *(\d+)", Path(f"/proc/{agent}/smaps_rollup").read_text(), re.M)
    rig.expect(f"warmed {data.size} kernels", rig.finish(step))
    return 1024 * sum(map(int, sizes))


def peaks() -> Result:
    peak, name = max(peaks_of_saving_all() + peaks_until_compaction())
    idle = idle_agent(rig.dataset(rig.LARGE))
    return Result(counts=[
        Count(f"Peak memory of any helper, {rig.LARGE:,} kernels", f"{megabytes(peak)} ({name})", "64 MB",
              peak <= 64e6),
        Count("Private memory of an idle agent", megabytes(idle), "4 MB", idle <= 4e6)])


def space() -> Result:
    result = Result(table=[["Kernels and find records", "Tasks", "`max_stage`", "Ours", "Kernels warmed",
                            "A copy of MIOpen's own files for each task"]])
    for size, tasks, cap in ((rig.USUAL, 1, 4096), (rig.USUAL, 8, 4096), (rig.USUAL, 8, 128), (rig.LARGE, 1, 4096),
                             (rig.LARGE, 8, 4096)):
        data = rig.dataset(size)
        with rig.replaced(rig.SITE_CONFIG, f"max_stage={cap}M\n"):
            used, output = space_of_tasks(data, tasks)
        warmed = sum(map(int, re.findall(r"warmed (\d+) kernels", output)))
        native = tasks * sum(file.stat().st_size for file in data.native.iterdir())
        result.table.append([f"{size:,}", str(tasks), f"{cap}M", megabytes(used), f"{warmed:,}", megabytes(native)])
        if native > cap << 20:
            result.counts.append(Count(
                f"Space for {tasks} tasks at {size:,}, `max_stage={cap}M`", f"{used >> 20}M; {warmed:,} kernels warmed",
                "within the cap, and warm", used <= cap << 20 and (warmed == size or "only the newest" in output)))
    return result
