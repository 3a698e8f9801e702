"""How often ranks and jobs that run at the same time compile the same kernel, from an empty store."""
from typing import Callable

import rig
from figures import Count, Result

# 60 steps of a second, with shapes drawn from 100. A compile takes a second.
TRAIN = "standin --random {seed}:100 --step-ms {ms} --every-compile-ms {ms} 0 60"
Launcher = list[rig.Word]


def compiles(*outputs: str) -> int:
    if any(failed for output in outputs for failed in rig.numbers("failed", output)):
        raise rig.Failure(f"a convolution failed:\n{outputs}")
    return int(sum(count for output in outputs for count in rig.numbers("compiled", output)))


def distinct_shapes(seeds: int) -> int:
    with rig.scratch() as kept:
        return compiles(*(rig.run(rig.BASELINES / "shared", kept, *TRAIN.format(seed=seed, ms=0).split())
                          for seed in range(seeds)))


def sixteen_ranks(launcher: Launcher) -> int:
    return compiles(rig.run("srun", "-N", 2, "-n", 16, *launcher, "sh", "-c",
                            TRAIN.format(seed="$SLURM_PROCID", ms=1000)))


def six_jobs(launcher: Launcher) -> int:
    jobs = [rig.start("srun", "-w", f"n{1 + job % 2}", *launcher, *TRAIN.format(seed=job, ms=1000).split())
            for job in range(6)]
    return compiles(*map(rig.finish, jobs))


def rotated_shapes(launcher: Launcher) -> int:
    return compiles(rig.run("srun", "-N", 1, "-n", 4, *launcher, "sh", "-c",
                            "for i in $(seq 8); do echo $(((2 * SLURM_PROCID + i) % 8)) 1; done | convs -"))


def count(what: str, job: Callable[[Launcher], int], ideal: int, target: float) -> Count:
    with rig.scratch() as top:
        ours = job([f"--miopen-cache=persist,store={top}/store"])
        rig.settle()
    return Count(f"Compiles: {what}", f"{ours}; the ideal is {ideal}", f"{target:.0f}", ours <= target)


def sharing() -> Result:
    of_jobs = distinct_shapes(6)
    return Result(counts=[
        count("2 nodes of 8 ranks, 60 steps with shapes drawn from 100", sixteen_ranks, distinct_shapes(16), 140),
        count("6 such jobs of one rank, at the same time", six_jobs, of_jobs, 1.5 * of_jobs),
        count("4 ranks with 8 shapes in rotated order, real MIOpen", rotated_shapes, 8, 11)])
