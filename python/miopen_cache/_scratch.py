"""Throw-away caches for workers outside any step.

A worker holds a lock on its directory while it lives, so whoever can take that lock may remove what a crash has left.
"""
import atexit
import contextlib
import fcntl
import glob
import hashlib
import os
import shutil
import socket
import tempfile
from typing import Iterator


def make() -> str:
    """Returns a new directory that goes when this process ends, or else at a later sweep()."""
    sweep()
    while True:
        path = tempfile.mkdtemp(prefix=_prefix())
        # Another worker's sweep may take it before it is locked.
        with contextlib.suppress(FileNotFoundError):
            _hold(path)
            atexit.register(_remove_own, path, os.getpid())
            return path


def sweep() -> None:
    """Removes the caches of this user's workers that have ended."""
    with contextlib.suppress(OSError):
        for path in _starting_with(tempfile.gettempdir(), _prefix()):
            with contextlib.suppress(OSError):
                _remove_if_abandoned(path)


def _prefix() -> str:
    # TMPDIR may be on a shared file system, where one machine need not see another's locks.
    return "miopen-worker.{}.{}.".format(os.getuid(), socket.gethostname().replace("/", "_"))


def _starting_with(directory: str, prefix: str) -> Iterator[str]:
    return glob.iglob(glob.escape(os.path.join(directory, prefix)) + "*")


def _open(path: str) -> int:
    return os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)


def _hold(path: str) -> None:
    fd = _open(path)
    # Where there are no locks, no sweep gets one either.
    with contextlib.suppress(OSError):
        fcntl.flock(fd, fcntl.LOCK_EX)
    if not os.path.isdir(path):
        os.close(fd)
        raise FileNotFoundError(path)
    # The worker may go on as another program.
    os.set_inheritable(fd, True)


def _remove_if_abandoned(path: str) -> None:
    fd = _open(path)
    try:
        if os.fstat(fd).st_uid == os.getuid():
            fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
            _remove(path)
    finally:
        os.close(fd)


def _remove_own(path: str, owner: int) -> None:
    # A forked child inherits its parent's exit handlers.
    if os.getpid() == owner:
        _remove(path)


def _remove(path: str) -> None:
    shutil.rmtree(path, ignore_errors=True)
    # MIOpen keeps lock files elsewhere, named after the MD5 of their database's directory. FIPS mode refuses MD5.
    with contextlib.suppress(OSError, ValueError):
        for lock_file in _starting_with(_lock_directory(), hashlib.md5(os.fsencode(path)).hexdigest() + "_"):
            os.unlink(lock_file)


def _lock_directory() -> str:
    chosen = (os.environ.get(name) for name in ("TMPDIR", "TMP", "TEMP", "TEMPDIR"))
    return os.path.join(next(filter(None, chosen), "/tmp"), "miopen-lockfiles")
