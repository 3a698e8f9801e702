"""A project's first job: ranks that meet new shapes for a long time, and wait for each other after each step.

The ranks share the machine's cores, so their simultaneous compiles wait for each other, which the ideal's do not. The
directory for all lies on a local file system, its best case.
"""
import contextlib
import os
import random
import time
from dataclasses import dataclass, field
from typing import Iterator, TextIO

import rig
from figures import Comparison, Count, Result, duration

NODES, RANKS, STEPS, SHAPES = 2, 8, 40, 40
STEP_SECONDS = 0.25  # the rest of a training step
# No kernel runs here, so a search would cost nothing. This is how long each timed run of a solver takes instead.
RUN_MS = 20
OURS, AGAIN, IDEAL = "`persist`", "`persist`, the second job", "The ideal"
DIRECTORIES = {"A directory for each rank": "throw-away", "A directory for each node": "per-node",
               "One directory for all": "shared"}
MODES = {"default": ["MIOPEN_FIND_MODE=default", f"NOGPU_RUN_MS={RUN_MS}"], "NORMAL": []}
Schedule = list[list[int]]  # for each step, each rank's shape


@dataclass
class Training:
    ends: list[float] = field(default_factory=list)  # of each step, in seconds since the first began
    compiles: int = 0
    searches: int = 0
    stalls: int = 0  # steps in which some rank compiled or searched

    def add_step(self, seconds: float, lines: str) -> None:
        if any(rig.numbers("failed", lines)):
            raise rig.Failure(f"a convolution failed:\n{lines}")
        compiles, searches = int(sum(rig.numbers("compiled", lines))), int(sum(rig.numbers("searched", lines)))
        self.ends.append(seconds + (self.ends[-1] if self.ends else 0))
        self.compiles += compiles
        self.searches += searches
        self.stalls += compiles + searches > 0

    def cells(self) -> list[str]:
        return [str(self.compiles), str(self.searches), str(self.stalls), duration(1000 * self.ends[-1])]


@contextlib.contextmanager
def ranks_of(launcher: list[rig.Word], count: int, mode: str) -> Iterator[list[tuple[TextIO, TextIO]]]:
    """Each rank runs the shapes that it is sent, and answers with a line."""
    with rig.scratch(rig.WORK) as pipes:
        names = [(pipes / f"{rank}.in", pipes / f"{rank}.out") for rank in range(count)]
        rig.run("mkfifo", *[name for pair in names for name in pair])
        step = rig.start("srun", "-N", min(NODES, count), "-n", count, *launcher, "env", *MODES[mode], "sh", "-c",
                         f"exec convs - <{pipes}/$SLURM_PROCID.in >{pipes}/$SLURM_PROCID.out")
        with contextlib.ExitStack() as files:
            # Without O_CREAT, which Linux refuses on another user's pipe.
            yield [(files.enter_context(open(os.open(questions, os.O_WRONLY), "w", buffering=1)),
                    files.enter_context(open(answers))) for questions, answers in names]
        rig.finish(step)
    rig.settle()


def convolve(ranks: list[tuple[TextIO, TextIO]], shapes: list[str]) -> str:
    for (questions, _), line in zip(ranks, shapes):
        print(line, file=questions)
    return "".join(rig.expect("compiled=", answers.readline()) for _, answers in ranks)


def train(launcher: list[rig.Word], schedule: Schedule, mode: str) -> Training:
    training = Training()
    with ranks_of(launcher, RANKS, mode) as ranks:
        convolve(ranks, ["0 0"] * RANKS)  # all have started
        for shapes in schedule:
            start = time.monotonic()
            lines = convolve(ranks, [f"{shape} 1" for shape in shapes])
            time.sleep(STEP_SECONDS)
            training.add_step(time.monotonic() - start, lines)
    return training


def train_ideally(schedule: Schedule, mode: str) -> Training:
    """One process meets each shape once. A step is charged with the slowest of the shapes that are new in it."""
    training, seen = Training(), set[int]()
    with ranks_of([rig.BASELINES / "throw-away", "-"], 1, mode) as rank:
        for shapes in schedule:
            lines = "".join(convolve(rank, [f"{shape} 1"]) for shape in sorted(set(shapes) - seen))
            seen.update(shapes)
            training.add_step(STEP_SECONDS + max(rig.numbers("seconds", lines), default=0), lines)
    return training


def measure(mode: str) -> Result:
    draw = random.Random(1)
    schedule = [[draw.randrange(SHAPES) for _ in range(RANKS)] for _ in range(STEPS)]
    trainings, failed = {}, []
    for label, baseline in DIRECTORIES.items():
        with rig.scratch() as kept:
            try:
                trainings[label] = train([rig.BASELINES / baseline, kept], schedule, mode)
            except rig.Failure:
                # Nodes that share a directory do not share MIOpen's locks, so this is a result.
                if baseline != "shared":
                    raise
                failed.append([label, "", "", "", "A rank failed"])
                rig.settle()
    with rig.scratch() as top:
        for label in (OURS, AGAIN):
            trainings[label] = train([f"--miopen-cache=persist,store={top}/store"], schedule, mode)
    trainings[IDEAL] = train_ideally(schedule, mode)

    again = trainings[AGAIN]
    return Result(
        [Comparison(f"First job, {mode} find mode", label.lower(), [1000 * trainings[OURS].ends[-1]],
                    [1000 * trainings[label].ends[-1]]) for label in DIRECTORIES if label in trainings],
        [Count(f"Compiles in the second job, {mode} find mode", str(again.compiles), "0", again.compiles == 0)],
        [["Cache", "Compiles", "Searches", "Steps with a stall", "Total time"],
         *([label, *training.cells()] for label, training in trainings.items()), *failed],
        {label: training.ends for label, training in trainings.items()})


def default_mode() -> Result:
    return measure("default")


def normal_mode() -> Result:
    return measure("NORMAL")
