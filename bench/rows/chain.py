"""Three jobs in a row on the real MIOpen, for us and for each baseline.

The baselines are the scripts in bench/baselines. One shared directory is MIOpen's default, and the merge is SQLite's
ATTACH and INSERT OR IGNORE for each rank.
"""
import functools
import statistics
from dataclasses import dataclass
from pathlib import Path

import rig
from figures import Comparison, Count, Result, duration

JOBS, TASKS, SHAPES_PER_TASK = 3, 8, 1
SHAPES = TASKS * SHAPES_PER_TASK
OURS, WARM, WARM_DIR = "persist", "warm", Path("/tmp/warm")
LABELS = {
    OURS: "`--miopen-cache=persist`",
    "throw-away": "(a) throw-away directory",
    "shared": "(b) one shared directory",
    "copy-back": "(c) copy in, rank 0 copies back",
    "merge": "(d) copy in, merge under `flock`",
    WARM: "(e) already warm, the limit",
}


@dataclass
class Chain:
    ms: float
    compiles: list[int]  # of each job
    lost: int


def run_job(contender: str, kept: Path, job: int, tasks: int = TASKS) -> str:
    """In each job a task gets the shapes that its neighbour had in the one before."""
    shapes = SHAPES // tasks
    way: list[rig.Word] = [f"--miopen-cache=persist,store={kept}/store"] if contender == OURS else [
        rig.BASELINES / contender, WARM_DIR if contender == WARM else kept]
    output = rig.run("time-command", "srun", "-N", min(2, tasks), "-n", tasks, *way, "sh", "-c",
                     f"exec convs $(((SLURM_PROCID + {job}) % {tasks} * {shapes})) {shapes}")
    if rig.numbers("failed", output) != [0] * tasks:
        raise rig.Failure(f"not all tasks of {contender} succeeded:\n{output}")
    rig.settle()
    return output


@functools.cache
def warm_up_nodes() -> None:
    """Gives every rank on both nodes all the shapes."""
    with rig.scratch() as full:
        rig.run(rig.BASELINES / "copy-back", full, "convs", 0, SHAPES)
        rig.run("srun", "-N", 2, "sh", "-ec",
                f"mkdir {WARM_DIR}; for rank in $(seq 0 {TASKS - 1}); do cp -r {full} {WARM_DIR}/$rank; done")


def compiles_in(output: str) -> int:
    return int(sum(rig.numbers("compiled", output)))


def run_chain(contender: str) -> Chain:
    kept = rig.new_dir(rig.PROJECT)
    outputs = [run_job(contender, kept, job) for job in range(JOBS)]
    return Chain(sum(map(rig.elapsed, outputs)), list(map(compiles_in, outputs)),
                 compiles_in(run_job(contender, kept, 0, tasks=1)))


def time_in_miopen(contender: str, kept: Path, tasks: int) -> float:
    output = run_job(contender, kept, 0, tasks)
    if any(rig.numbers("compiled", output)):
        raise rig.Failure(f"{contender} was not warm:\n{output}")
    return 1000 * statistics.mean(rig.numbers("seconds", output))


def compare_warm(label: str, kept: Path, tasks: int) -> Comparison:
    times = rig.interleave(rig.Rounds.of(15), **{name: functools.partial(time_in_miopen, name, kept, tasks)
                                                 for name in (OURS, WARM)})
    return Comparison(f"Time in MIOpen, warm, {label}", "(e)", times[OURS], times[WARM], limit=1, slack_ms=10)


def chain() -> Result:
    warm_up_nodes()
    chains = rig.interleave(rig.Rounds.of(3), **{name: functools.partial(run_chain, name) for name in LABELS})
    times = {name: [each.ms for each in runs] for name, runs in chains.items()}
    result = Result(table=[["Three jobs", "Total time", "Compiles in each job", f"Kernels lost, of {SHAPES}"]])
    for name, runs in chains.items():
        compiles = [statistics.median_high(job) for job in zip(*(each.compiles for each in runs))]
        result.table.append([LABELS[name], duration(statistics.median(times[name])), ", ".join(map(str, compiles)),
                             str(max(each.lost for each in runs))])
        if name not in (OURS, WARM):
            result.comparisons.append(Comparison("Chain of three jobs", LABELS[name][:3], times[OURS], times[name]))

    later = max(sum(each.compiles[1:]) for each in chains[OURS])
    result.counts.append(Count("Compiles after the chain's first job", str(later), "0", later == 0))
    return result


def warm() -> Result:
    warm_up_nodes()
    with rig.scratch() as kept:
        run_job(OURS, kept, 0)
        return Result([compare_warm("1 task", kept, 1), compare_warm(f"{TASKS} tasks", kept, TASKS)])
