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
KEPT_PREFIX = "MIOPEN_CACHE_KEPT_"
CONTAINER_PREFIXES = ("APPTAINERENV_", "SINGULARITYENV_")
LONGEST_NAME = 55

# By process id, as a forked child is another worker.
_chosen: Dict[int, Optional[str]] = {}


def use_own_cache() -> Optional[str]:
    """Gives this process, and those that it starts, a MIOpen cache of their own. Call it before MIOpen is first used.

    In a Slurm step with --miopen-cache, or under `miopen-cache run`, each process has a warm cache of its own anyway.
    MIOpen's variables then name the directory of the worker that LOCAL_RANK names, or else a new one: it gets the
    results of a tuning, and serves programs without the shim. Elsewhere the cache starts empty and is removed at exit.

    Returns the cache's directory, or None if the process keeps the cache that it had. No fault of the cache raises an
    exception: one line on standard error says what happened. Further calls in a process change nothing.
    """
    rank = os.environ.get("LOCAL_RANK", "")
    return become_worker(int(rank) if re.fullmatch("[0-9]{1,19}", rank) else None)


def become_worker(rank: Optional[int]) -> Optional[str]:
    if os.getpid() not in _chosen:
        cache = None
        try:
            cache = _choose(rank)
            _redirect(cache)
        except OSError as error:
            _say("{}; this worker keeps the cache that it has".format(error))
        _chosen[os.getpid()] = cache
    return _chosen[os.getpid()]


def has_shim() -> bool:
    """With it, each process has a cache of its own, whatever the variables name."""
    return any(_is_ours(entry) and os.path.exists(entry) for entry in re.split("[: ]", os.getenv("LD_PRELOAD", "")))


def _is_ours(path: str) -> bool:
    run = os.environ.get(RUN_VARIABLE, "")
    return bool(run) and run + "/" in path


def _choose(rank: Optional[int]) -> str:
    run = os.environ.get(RUN_VARIABLE)
    if _miopen_has_started():
        raise OSError("MIOpen has opened its cache already, so call use_own_cache() earlier")
    if not run:
        return _scratch.make()
    if not os.path.isdir(run):
        cache = _scratch.make()
        _say("cannot see {}; this worker runs cold. In a container, bind ${}".format(run, RUN_VARIABLE))
        return cache
    name = _name_for(rank)
    cache = os.path.join(run, "caches", name)
    try:
        _agent.ask(run, name)
    except OSError as error:
        # The task's cache is guarded against compiling, and one that we made would not be.
        if _agent.may_be_strict(run):
            raise
        with contextlib.suppress(FileExistsError):
            os.mkdir(cache, 0o700)
        _say("{}; this worker runs cold".format(error))
    return cache


def _name_for(rank: Optional[int]) -> str:
    """A rank gets the same again. Ranks of different tasks, or below another worker, get different ones."""
    present, suffix = os.environ.get(DB_VARIABLE, ""), ".rank{}".format(rank)
    parent = os.path.basename(present) if _is_ours(present) else "x"
    name = parent if parent.endswith(suffix) else parent + suffix
    return name if rank is not None and len(name) <= LONGEST_NAME else "new-" + os.urandom(8).hex()


def _miopen_has_started() -> bool:
    """MIOpen reads its variables once, and from then on keeps its lock files open."""
    for descriptor in glob.glob("/proc/self/fd/*"):
        with contextlib.suppress(OSError):
            if re.search(r"\.(ufdb\.txt|udb\.txt|udb|ukdb)\.lock$", os.readlink(descriptor)):
                return True
    return False


def _redirect(cache: str) -> None:
    for variable in (DB_VARIABLE, KERNELS_VARIABLE):
        present = os.environ.get(variable)
        # The user's own records there are still served, and so are those that an image's own value names.
        if present and _is_ours(cache) and not _is_ours(present):
            os.environ[KEPT_PREFIX + variable] = present
        os.environ[variable] = cache
        yields = has_shim() and not any(prefix + KEPT_PREFIX + variable in os.environ for prefix in CONTAINER_PREFIXES)
        for prefix in CONTAINER_PREFIXES:
            os.environ[prefix + variable] = "${%s:-%s}" % (variable, cache) if yields else cache


def _say(text: str) -> None:
    printable = "".join(letter if letter.isprintable() else "?" for letter in text)
    # One write, so that the workers' lines do not mingle. Standard error may be closed or missing.
    with contextlib.suppress(AttributeError, OSError, ValueError):
        sys.stderr.write("miopen-cache: {}\n".format(printable))
        sys.stderr.flush()
