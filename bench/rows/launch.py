"""What the plugin costs a step that never uses MIOpen.

`srun true` is a job of its own, with `default=persist` and a store of 5,000. Our few milliseconds count against a
Slurm that here has no network, accounting or cgroups to wait for.
"""
import contextlib
import functools
import re
import subprocess
from pathlib import Path
from typing import Iterator

import rig
from figures import Comparison, Count, Result

STARTS = 500


@contextlib.contextmanager
def allocation() -> Iterator[str]:
    job = re.findall(r"Granted job allocation (\d+)", rig.run("salloc", "--no-shell", "-w", "n1", "-n", 8))[0]
    try:
        yield f"--jobid={job}"
    finally:
        rig.run("scancel", job)


def time_srun(plugstack: str, *arguments: rig.Word) -> float:
    with rig.replaced(rig.PLUGSTACK, plugstack):
        ms = rig.timed("srun", "-w", "n1", *arguments, "true")
        rig.settle()
    return ms


def compare(what: str, *arguments: rig.Word) -> Comparison:
    times = rig.interleave(rig.Rounds.of(41), ours=functools.partial(time_srun, rig.PLUGSTACK.read_text(), *arguments),
                           theirs=functools.partial(time_srun, "", *arguments))
    return Comparison(what, "no plugin", times["ours"], times["theirs"], limit=1.15)


def time_start(shim: str) -> float:
    store = rig.dataset(rig.USUAL).store
    return rig.elapsed(rig.run(*rig.cached(store, "--shim", shim), "time-command", f"-{STARTS}", "/bin/true")) / STARTS


def compare_starts() -> Comparison:
    times = rig.interleave(rig.Rounds.of(15), ours=functools.partial(time_start, "on"),
                           theirs=functools.partial(time_start, "off"))
    return Comparison("A process that never loads MIOpen", "no shim", times["ours"], times["theirs"], limit=1,
                      slack_ms=0.2)


def launch() -> Result:
    with rig.replaced(rig.SITE_CONFIG, f"default=persist\nstore={rig.dataset(rig.USUAL).store}\n"):
        rig.expect("MIOPEN_CACHE_RUN=", rig.run("srun", "env"))
        return Result([compare("`srun true`, 1 task", "-n", 1), compare("`srun true`, 8 tasks", "-n", 8),
                       compare_starts()])


def trace_step(*arguments: rig.Word) -> tuple[int, set[str]]:
    """The forks, and the files that were opened, from slurmd down."""
    log, slurmd = rig.WORK / "trace", Path("/run/mc/pid/slurmd-n1").read_text().strip()
    with subprocess.Popen(["strace", "-fzo", log, "-e", "trace=%process,open,openat", "-p", slurmd],
                          stderr=subprocess.PIPE, text=True) as strace:
        assert strace.stderr
        try:
            rig.expect("attached", strace.stderr.readline())
            rig.run("srun", "-n", 1, *arguments, "true")
            rig.settle()
        finally:
            strace.terminate()
            strace.communicate()
    # Slurm names one of its own files after the step.
    trace = re.sub(r"hwloc_topo_[0-9.]+", "hwloc_topo.", log.read_text())
    return (len(re.findall(r"^\d+ +(?:v?fork|clone3?)\((?!.*CLONE_THREAD)", trace, re.M)),
            set(re.findall(r'^\d+ +open(?:at)?\([^"]*"(?!/proc)([^"]*)"', trace, re.M)))


def off() -> Result:
    with rig.replaced(rig.SITE_CONFIG, "default=persist\n"), allocation() as job:
        with rig.replaced(rig.PLUGSTACK, ""):
            trace_step(job)  # slurmd looks a user up once
            usual_forks, usual_files = trace_step(job)
        forks, files = trace_step(job, "--miopen-cache=off")
    added = sorted(Path(file).name for file in files - usual_files if not file.endswith("spank_miopen.so"))
    return Result(counts=[Count("A step with `off`, beyond Slurm's own",
                                f"{forks - usual_forks} forks; opens {', '.join(added) or 'nothing'}",
                                "no fork, no file but the configuration",
                                forks == usual_forks and added == ["miopen-cache.conf"])])
