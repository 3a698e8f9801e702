"""The benchmark's view of its cluster. It runs as root on n1, and all that it measures runs as a user."""
import collections
import contextlib
import fcntl
import functools
import os
import pwd
import re
import shutil
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Iterator, Optional, TypeVar, Union

Word = Union[str, int, Path]
Sample = TypeVar("Sample")

USUAL, LARGE = 5_000, 50_000
WORK = Path.cwd()
PROJECT = WORK.parent / "proj/projA"
# The same files as PROJECT, through faultfs.
SERVED = WORK.parent / "proj/served"
FAULTS, OPERATIONS = WORK / "faults", WORK / "operations"
BASELINES = Path(__file__).parent / "baselines"
PLUGSTACK, SITE_CONFIG = Path("/run/mc/etc/plugstack.conf"), Path("/run/mc/etc/miopen-cache.conf")
PATIENCE_SECONDS = 300


class Failure(Exception):
    """What was to be measured did not happen, so there is no figure."""


class Untried(Exception):
    """This machine cannot run the row."""


def start(*words: Word, user: str = "alice") -> "subprocess.Popen[str]":
    account = pwd.getpwnam(user)
    return subprocess.Popen(
        [str(word) for word in words], user=user, group=account.pw_gid,
        extra_groups=os.getgrouplist(user, account.pw_gid), env={**os.environ, "HOME": account.pw_dir, "USER": user},
        stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def finish(process: "subprocess.Popen[str]") -> str:
    output = process.communicate(timeout=PATIENCE_SECONDS)[0]
    if process.returncode:
        raise Failure(f"{process.args!r} ended with {process.returncode}:\n{output}")
    return output


def run(*words: Word, user: str = "alice") -> str:
    return finish(start(*words, user=user))


def expect(text: str, output: str) -> str:
    if text not in output:
        raise Failure(f"expected {text!r} in:\n{output}")
    return output


def numbers(name: str, output: str) -> list[float]:
    return [float(value) for value in re.findall(rf"\b{name}=([0-9.]+)", output)]


def elapsed(output: str) -> float:
    """From the first start to the last end."""
    return max(numbers("end", output)) - min(numbers("start", output))


def timed(*words: Word) -> float:
    return elapsed(run("time-command", *words))


def interleave(rounds: int, **contenders: Callable[[], Sample]) -> dict[str, list[Sample]]:
    """Each round runs every contender once, and starts with another one."""
    samples: dict[str, list[Sample]] = {name: [] for name in contenders}
    order = collections.deque(contenders)
    for _ in range(rounds):
        for name in order:
            samples[name].append(contenders[name]())
        order.rotate()
    return samples


def wait_until(condition: Callable[[], object], what: str) -> None:
    end = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        if time.monotonic() > end:
            raise Failure(f"waited in vain for {what}")
        time.sleep(0.02)


def pids_of(pattern: str) -> list[int]:
    """Of the cluster's own processes: it sees no others."""
    return [int(pid) for pid in subprocess.run(["pgrep", "-x", pattern], capture_output=True).stdout.split()]


def settle() -> None:
    """Until no step, epilog or compaction is left to disturb the next measurement."""
    wait_until(lambda: not pids_of("miopen-.*|slurmstepd") and not run("squeue", "-h", "-t", "CG"), "an idle cluster")


def new_dir(parent: Path) -> Path:
    path = Path(tempfile.mkdtemp(dir=parent))
    shutil.chown(path, "alice")
    return path


@contextlib.contextmanager
def scratch(parent: Path = PROJECT) -> Iterator[Path]:
    path = new_dir(parent)
    try:
        yield path
    finally:
        shutil.rmtree(path)


@contextlib.contextmanager
def replaced(file: Path, text: str) -> Iterator[None]:
    before = file.read_text()
    file.write_text(text)
    try:
        yield
    finally:
        file.write_text(before)


@contextlib.contextmanager
def closed_gate(name: str = "gate") -> Iterator[str]:
    """Yields a shell command that says "waiting", and then sleeps in the kernel until the block is left."""
    with open(WORK / name, "w") as gate:
        fcntl.flock(gate, fcntl.LOCK_EX)
        yield f"echo waiting; flock -s {gate.name} true"


def await_waiting(process: "subprocess.Popen[str]", count: int = 1, sign: str = "waiting\n") -> str:
    assert process.stdout
    output = ""
    while output.count(sign) < count:
        # Not through the stream's buffer, which finish() would not see.
        piece = os.read(process.stdout.fileno(), 65536).decode()
        if not piece:
            raise Failure(f"{process.args!r} ended early:\n{output}")
        output += piece
    return output


def cached(store: Path, *flags: Word) -> list[Word]:
    return ["miopen-cache", "run", "--store", store, *flags, "--"]


def srun(store: Path, tasks: int, keys: str = "") -> list[Word]:
    return ["srun", "-w", "n1", "--overcommit", "-n", tasks, f"--miopen-cache=persist,store={store}{keys}"]


def standin(first: int, count: int) -> str:
    return f"standin --bulk {first} {count}"


def store_bytes(store: Path) -> int:
    return sum(file.stat().st_size for file in store.rglob("*") if file.is_file())


@dataclass
class Dataset:
    """The same kernels and find records in each form that a contender starts from."""
    size: int
    store: Path
    native: Path  # the files as MIOpen writes them

    def kernels(self) -> Path:
        return next(self.native.glob("*.ukdb"))

    def record_bytes(self) -> int:
        return next(self.native.glob("*.ufdb.txt")).stat().st_size

    def bytes(self) -> int:
        return self.kernels().stat().st_size + self.record_bytes()


@functools.cache
def dataset(size: int) -> Dataset:
    top = new_dir(PROJECT)
    made = Dataset(size, top / "store", new_dir(top))
    # As a store grows in use: segments that halve in size, which is what compaction leaves.
    first = 0
    for count in (size // 2, size // 4, size // 8, size // 16, size - size // 2 - size // 4 - size // 8 - size // 16):
        run(*cached(made.store), *standin(first, count).split())
        settle()  # so large a save may go on after its step
        first += count
    run(BASELINES / "copy-back", made.native, *standin(0, size).split())
    expect(f" compiled=0 cached={size} found={size} ", run(*cached(made.store), *standin(0, size).split()))
    flush(top)
    return made


def flush(directory: Path) -> None:
    """So that one contender's dirty pages are not written on the next one's time."""
    run("find", directory, "-type", "f", "-exec", "sync", "{}", "+")


@contextlib.contextmanager
def copy_of(directory: Path, linked: bool) -> Iterator[Path]:
    with scratch() as top:
        run("cp", "-al" if linked else "-a", directory, top / "copy")
        flush(top)
        yield top / "copy"


@functools.cache
def mount_served() -> None:
    if not Path("/dev/fuse").is_char_device():
        raise Untried("there is no FUSE")
    SERVED.mkdir()
    FAULTS.touch()
    FAULTS.chmod(0o666)
    subprocess.run(["faultfs", PROJECT, SERVED, FAULTS, "7200", OPERATIONS], check=True)


def served(path: Path) -> Path:
    mount_served()
    return SERVED / path.relative_to(PROJECT)


def take_operations() -> list[tuple[str, str]]:
    """Each operation and path that faultfs has served since the last call."""
    lines = OPERATIONS.read_text().splitlines()
    os.truncate(OPERATIONS, 0)
    return [(name, path) for name, _, path in (line.partition(" ") for line in lines)]


class Rounds:
    """How often a row repeats: its own number, unless REPEATS was given."""
    given: Optional[int] = None

    @classmethod
    def of(cls, usual: int) -> int:
        return cls.given or usual
