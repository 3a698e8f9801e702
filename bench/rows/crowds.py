"""Many writers on one store. Each is a real `miopen-cache run`, with an agent of its own.

They run eight at a time. The rate while nodes learn is that of up to 12 live nodes which take neighbouring turns in a
step of the given size.
"""
import os
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import rig
from figures import Count, Result

CROWD, AT_A_TIME, ENTRIES = 1000, 8, 4
SIZES = (10, 100, CROWD)
LIVE_NODES, LIVE_SECONDS, WINDOW_SECONDS = 12, 12, 4
# Node 0 has had its first turn before it has learned anything.
FIRST_LIVE_NODE = 1


def as_node(number: int, nodes: int) -> list[str]:
    return ["env", f"SLURM_STEP_NUM_TASKS={nodes}", f"SLURM_PROCID={number}"]


def take_metadata() -> int:
    return sum(name not in ("read", "write") for name, _ in rig.take_operations())


def run_node(top: Path, store: Path, number: int, nodes: int, script: str) -> None:
    """The nodes of a step start together, but a machine has no room for them all. So each starts on an empty store,
    and only when it has learned does its path lead to the real one."""
    own = rig.new_dir(top)
    link = own / "link"
    link.symlink_to(rig.new_dir(own))
    rig.expect("saved", rig.run(*as_node(number, nodes), *rig.cached(link / store.name, "--checkpoint", 0),
                                "sh", "-ec", f"{script}; ln -sfn {store.parent} {link}"))


def run_step(top: Path, store: Path, nodes: int, own: int) -> None:
    """Each node learns the common shapes, but for their timings, and `own` more."""
    def run_one(number: int) -> None:
        script = f"NOGPU_JITTER=3 {rig.standin(0, ENTRIES)}"
        run_node(top, store, number, nodes, script + (f"; {rig.standin(ENTRIES + number * own, own)}" if own else ""))

    with ThreadPoolExecutor(AT_A_TIME) as pool:
        list(pool.map(run_one, range(nodes)))
    rig.settle()


def expect_stored(store: Path, shapes: int) -> None:
    output = rig.run(*rig.cached(store, "--mode", "readonly"), *rig.standin(0, shapes).split())
    rig.expect(f"compiled=0 cached={shapes} ", output)
    rig.expect(f"found={shapes} ", output)


def added_by_nodes(count: int) -> int:
    with rig.scratch() as top:
        run_step(top, top / "store", count, 0)
        return rig.store_bytes(top / "store")


def nodes() -> Result:
    one, crowd = added_by_nodes(1), added_by_nodes(CROWD)
    return Result(counts=[Count(f"{CROWD:,} nodes save the same", f"{crowd / one:.2f} times the bytes of one",
                                "2 times", crowd <= 2 * one)])


def count_end(nodes: int) -> dict[str, float]:
    """Per node, for saving and for all the compaction that follows."""
    with rig.scratch() as top:
        store = rig.served(top / "store")
        rig.take_operations()
        run_step(top, store, nodes, 2)
        names = [name for name, _ in rig.take_operations()]
        expect_stored(top / "store", ENTRIES + 2 * nodes)
        lookups, data = names.count("getattr"), names.count("read") + names.count("write")
        return {"lookups": lookups / nodes, "metadata": (len(names) - lookups - data) / nodes}


def busiest_rate(seconds: int) -> float:
    counts, times = [0], [time.monotonic()]
    rig.take_operations()
    for _ in range(seconds):
        time.sleep(1)
        counts.append(counts[-1] + take_metadata())
        times.append(time.monotonic())
    return max((counts[end] - counts[end - WINDOW_SECONDS]) / (times[end] - times[end - WINDOW_SECONDS])
               for end in range(WINDOW_SECONDS, len(counts)))


def live_rate(nodes: int) -> float:
    """Nodes that learn without a pause. Those of a large step take turns by their numbers, so for some seconds a few
    with neighbouring numbers make all of its traffic."""
    numbers = range(nodes) if nodes <= LIVE_NODES else range(FIRST_LIVE_NODE, FIRST_LIVE_NODE + LIVE_NODES)
    shapes = 2 * (LIVE_SECONDS + 3)
    with rig.scratch() as top:
        store = rig.served(top / "store")
        rig.run(*rig.cached(store), *rig.standin(0, ENTRIES).split())
        steps: list["subprocess.Popen[str]"] = []
        for place, number in enumerate(numbers):
            learn = f"standin --step-ms 500 {ENTRIES + place * shapes} {shapes}"
            steps.append(rig.start(*as_node(number, nodes), *rig.cached(store), "sh", "-ec",
                                   f"{rig.standin(0, 1)}; echo waiting; {learn}"))
        for step in steps:
            rig.await_waiting(step)
        rate = busiest_rate(LIVE_SECONDS)
        for step in steps:
            rig.finish(step)
        rig.settle()
        expect_stored(top / "store", ENTRIES + len(steps) * shapes)
    return rate


def step() -> Result:
    ends = {nodes: count_end(nodes) for nodes in SIZES}
    rates = {nodes: live_rate(nodes) for nodes in (2, *SIZES)}
    totals = [end["lookups"] + end["metadata"] for end in ends.values()]
    sizes = ", ".join(f"{nodes:,}" for nodes in SIZES)
    return Result(counts=[
        Count(f"Operations per node to save and compact, with {sizes} nodes",
              ", ".join(f"{total:.0f}" for total in totals), "no growth, within 25%", max(totals) <= 1.25 * totals[0]),
        Count(f"Operations a second while 2, {sizes} nodes learn", ", ".join(f"{rate:.0f}" for rate in rates.values()),
              "500", max(rates.values()) < 500)], data={**ends[CROWD], "rate": rates[CROWD]})


def most_segments_after(store: Path, job: int) -> int:
    rig.expect("saved", rig.run(*rig.cached(store), *rig.standin(job, 1).split()))
    return max(sum(name.endswith(".seg") for name in names) for _, _, names in os.walk(store))


def jobs() -> Result:
    with rig.scratch() as top, ThreadPoolExecutor(AT_A_TIME) as pool:
        most = max(pool.map(most_segments_after, [top / "store"] * CROWD, range(CROWD)))
        rig.settle()
        expect_stored(top / "store", CROWD)
    return Result(counts=[Count(f"{CROWD:,} jobs with new entries, {AT_A_TIME} at a time",
                                f"at most {most} segments per cache file", "64", most <= 64)])
