"""use_own_cache() outside any step."""
import hashlib
import os
import signal

WORKER = "from miopen_cache import *; print(use_own_cache(), flush=True)\n"
CRASH = "print(use_own_cache(), flush=True); os.kill(os.getpid(), 9)"


def test_cache_is_private_and_goes_at_exit(machine):
    lines, errors = machine.run("print(oct(os.stat(use_own_cache()).st_mode))")
    assert (lines, errors) == (["0o40700"], "")
    assert not os.listdir(str(machine.tmp))


def test_next_worker_removes_a_crashed_ones_cache_and_only_its_lock_files(machine):
    (cache,), _ = machine.run(CRASH, -signal.SIGKILL)
    locks = machine.tmp / "miopen-lockfiles"
    locks.mkdir()
    for directory in (cache, "/another"):
        (locks / (hashlib.md5(directory.encode()).hexdigest() + "_gfx.ufdb.txt.lock")).touch()
    assert os.path.isdir(cache)

    machine.run("use_own_cache()")
    assert not os.path.exists(cache)
    assert [lock.name[:32] for lock in locks.iterdir()] == [hashlib.md5(b"/another").hexdigest()]


def test_living_workers_keep_their_caches_also_after_an_exec(machine):
    wait = "import os; os.execv('/bin/sh', ['sh', '-c', 'echo; read line; true'])"
    workers = [machine.start("-c", WORKER + wait) for _ in range(6)]
    caches = {worker.stdout.readline().strip() for worker in workers}
    for worker in workers:
        worker.stdout.readline()
    machine.run("use_own_cache()")
    assert len(caches) == 6 and all(map(os.path.isdir, caches))
    for worker in workers:
        machine.finish(worker)


def test_a_forks_exit_leaves_its_parents_cache(machine):
    lines, _ = machine.run("cache = use_own_cache()\nif os.fork(): os.wait(); print(os.path.isdir(cache))")
    assert lines == ["True"]


def test_sweep_follows_no_link(machine):
    (cache,), _ = machine.run("print(use_own_cache())")
    (machine.top / "data").mkdir()
    (machine.top / "data" / "file").touch()
    os.symlink(str(machine.top / "data"), cache)
    machine.run("use_own_cache()")
    assert (machine.top / "data" / "file").exists()


def test_tmpdir_with_pattern_characters(machine):
    odd = machine.tmp / "[a] *"
    odd.mkdir()
    machine.run(CRASH, -signal.SIGKILL, TMPDIR=str(odd))
    assert list(odd.iterdir())
    machine.run("use_own_cache()", TMPDIR=str(odd))
    assert not list(odd.iterdir())
