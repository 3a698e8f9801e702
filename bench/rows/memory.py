"""What the helpers take of a node's memory, and of its processors."""
import os
import re
import time
from pathlib import Path

import rig
from figures import Count, Result, megabytes

IDLE_SECONDS = 60


def helper_peaks(store: Path, first: int, count: int) -> list[tuple[int, str]]:
    output = rig.run("peak-memory", *rig.cached(store), *rig.standin(first, count).split())
    return [(1024 * int(size), name) for name, size in re.findall(r"^peak (miopen-\S+)\s+(\d+)", output, re.M)]


def peaks_of_saving_all() -> list[tuple[int, str]]:
    with rig.scratch() as top:
        found = helper_peaks(top / "store", 0, rig.LARGE)
        rig.settle()
        rig.expect(" compiled=0 ", rig.run(*rig.cached(top / "store"), *rig.standin(0, rig.LARGE).split()))
    return found


def peaks_until_compaction() -> list[tuple[int, str]]:
    found = []
    with rig.copy_of(rig.dataset(rig.LARGE).store, linked=True) as store:
        for step in range(64):
            found += helper_peaks(store, rig.LARGE + step, 1)
            if any(name == "miopen-compact" for _, name in found):
                return found
    raise rig.Failure("no step started a compaction")


def cpu_seconds(pid: int) -> float:
    """With those of the children that it has waited for."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")


def idle_agent(data: rig.Dataset) -> tuple[int, float]:
    """Its private memory and its share of a core, while 8 warm programs go on and learn nothing."""
    with rig.closed_gate() as wait:
        step = rig.start(*rig.srun(data.store, 8), "sh", "-ec",
                         f"(echo 0 10; {wait}) | grep --line-buffered ^0 | standin -")
        rig.await_waiting(step, 8, " compiled=0 ")
        agent, = rig.pids_of("miopen-agent")
        before = cpu_seconds(agent)
        time.sleep(IDLE_SECONDS)
        share = (cpu_seconds(agent) - before) / IDLE_SECONDS
        sizes = re.findall(r"^Private_\w+: *(\d+)", Path(f"/proc/{agent}/smaps_rollup").read_text(), re.M)
    rig.finish(step)
    return 1024 * sum(map(int, sizes)), share


def peaks() -> Result:
    peak, name = max(peaks_of_saving_all() + peaks_until_compaction())
    idle, share = idle_agent(rig.dataset(rig.LARGE))
    return Result(counts=[
        Count(f"Peak memory of any helper, {rig.LARGE:,} kernels", f"{megabytes(peak)} ({name})", "64 MB",
              peak <= 64e6),
        Count("Private memory of an idle agent", megabytes(idle), "4 MB", idle <= 4e6),
        Count("Processor time while nothing is learned, in the first minute", f"{share:.2%} of a core", "0.1%",
              share < 0.001)])
