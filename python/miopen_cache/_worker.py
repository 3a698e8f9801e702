"""Chooses a worker's cache and points MIOpen at it, as `miopen-cache exec` does."""
import contextlib
import glob
import os
import re
import sys
from typing import Dict, Optional

from . import _agent, _scratch

RUN_VARIABLE = "MIOPEN_CACHE_RUN"
DB_VARIABLE = "MIOPEN_USER_DB_PATH"
KERNELS_VARIABLE = "MIOPEN_CUSTOM_CACHE_DIR"
FORMS = ("", "APPTAINERENV_", "SINGULARITYENV_")

# By process id, as a forked child is another worker.
_chosen: Dict[int, Optional[str]] = {}


def use_own_cache() -> Optional[str]:
    """Gives this process, and those that it starts, a MIOpen cache of their own. Call it before MIOpen is first used.

    In a Slurm step with --miopen-cache, or under `miopen-cache run`, the cache is warmed and saved like the task's. It
    is that of the worker that LOCAL_RANK names, or else a new one. Elsewhere it starts empty and is removed at exit.

    Returns the cache's directory, or None if the process keeps the cache that it had. No fault of the cache raises an
    exception: one line on standard error says what happened. Further calls in a process change nothing.
    """
    rank = number_in("LOCAL_RANK")
    return become_worker("-" if rank is None else "rank{}".format(rank), number_in("LOCAL_WORLD_SIZE"))


def become_worker(name: str, workers: Optional[int]) -> Optional[str]:
    if os.getpid() not in _chosen:
        cache = None
        try:
            cache = _choose(name, workers or 1)
            _redirect(cache)
        except OSError as error:
            _say("{}; this worker shares its task's cache".format(error))
        _chosen[os.getpid()] = cache
    return _chosen[os.getpid()]


def number_in(variable: str) -> Optional[int]:
    text = os.environ.get(variable, "")
    return int(text) if re.fullmatch("[0-9]{1,19}", text) else None


def _choose(name: str, workers: int) -> str:
    run, present = os.environ.get(RUN_VARIABLE), os.environ.get(DB_VARIABLE, "")
    if _miopen_has_started():
        raise OSError("MIOpen has opened its cache already, so call use_own_cache() earlier")
    if not run:
        return _scratch.make()
    if not os.path.isdir(run):
        cache = _scratch.make()
        _say("cannot see {}; this worker runs cold. In a container, bind ${}".format(run, RUN_VARIABLE))
        return cache
    try:
        return _agent.ask(run, name, workers, present)
    except OSError as error:
        # The task's cache is guarded against compiling, and one that we made would not be.
        if _agent.is_strict(run):
            raise
        cache = _agent.make_lone_cache(run)
        _say("{}; this worker runs cold".format(error))
        return cache


def _miopen_has_started() -> bool:
    """MIOpen reads its variables once, and from then on keeps its lock files open."""
    for descriptor in glob.glob("/proc/self/fd/*"):
        with contextlib.suppress(OSError):
            if re.search(r"\.(ufdb\.txt|udb\.txt|udb|ukdb)\.lock$", os.readlink(descriptor)):
                return True
    return False


def _redirect(cache: str) -> None:
    for variable in (DB_VARIABLE, KERNELS_VARIABLE):
        for form in FORMS:
            os.environ[form + variable] = cache


def _say(text: str) -> None:
    printable = "".join(letter if letter.isprintable() else "?" for letter in text)
    # One write, so that the workers' lines do not mingle. Standard error may be closed or missing.
    with contextlib.suppress(AttributeError, OSError, ValueError):
        sys.stderr.write("miopen-cache: {}\n".format(printable))
        sys.stderr.flush()
