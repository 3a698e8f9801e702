"""Saves, timed from the program's end to the line that says "saved".

Ours checks each kernel and syncs it; copying back syncs nothing. The slow store turns fast after 20 s, which
understates a slower baseline.
"""
import functools
import threading
import time
from pathlib import Path

import rig
from figures import Comparison, Result

NEW = 100
LONGEST_SLOW_SECONDS = 20  # bounds the benchmark, in favour of a contender that takes longer


def time_save(way: list[rig.Word], faults: str, report: str = "saved") -> float:
    """The store turns slow only when the program ends, as the fill has a row of its own."""
    slow_down = f"echo {faults} >{rig.FAULTS};" if faults else ""
    process = rig.start(*way, "sh", "-ec", f"{rig.standin(rig.LARGE, NEW)}; {slow_down} echo ended")
    assert process.stdout
    relief = threading.Timer(LONGEST_SLOW_SECONDS, rig.FAULTS.write_text, [""])
    if faults:
        relief.start()
    lines = [(time.monotonic(), line) for line in process.stdout]
    relief.cancel()
    output = "".join(line for _, line in lines)
    if faults:
        rig.FAULTS.write_text("")
    if process.wait():
        raise rig.Failure(f"{way} failed:\n{output}")
    rig.expect(f"compiled={NEW} ", output)
    rig.expect(report, output)
    ended, saved = (next(when for when, line in lines if word in line) for word in ("ended", "saved"))
    return 1000 * (saved - ended)


def seen(path: Path, faults: str) -> Path:
    return rig.served(path) if faults else path


def time_ours(faults: str) -> float:
    with rig.copy_of(rig.dataset(rig.LARGE).store, linked=True) as store:
        return time_save(rig.cached(seen(store, faults)), faults, f"saved {NEW} kernels")


def time_empty(faults: str) -> float:
    with rig.scratch() as top:
        return time_save(rig.cached(seen(top / "store", faults)), faults, f"saved {NEW} kernels")


def time_baseline(name: str, faults: str) -> float:
    # copy-back replaces the files, and merge changes them.
    with rig.copy_of(rig.dataset(rig.LARGE).native, linked=name == "copy-back") as kept:
        return time_save([rig.BASELINES / name, seen(kept, faults)], faults)


def compare(what: str, rounds: int, faults: str) -> Result:
    times = rig.interleave(rig.Rounds.of(rounds), ours=functools.partial(time_ours, faults),
                           empty=functools.partial(time_empty, faults),
                           copy=functools.partial(time_baseline, "copy-back", faults),
                           merge=functools.partial(time_baseline, "merge", faults))
    return Result([Comparison(what, "empty store", times["ours"], times["empty"], limit=2),
                   Comparison(what, "(c)", times["ours"], times["copy"], limit=1),
                   Comparison(what, "(d)", times["ours"], times["merge"], limit=1)])


def save() -> Result:
    return compare(f"Save {NEW} into {rig.LARGE:,}", 7, "")


def slow() -> Result:
    return compare(f"Save {NEW} into {rig.LARGE:,}, slow store", 2, "latency=2")
