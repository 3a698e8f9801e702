"""use_own_cache() against a scripted agent. tests/e2e/workers.bats has the real one."""
import os

import pytest

CALL = "print(use_own_cache())"
SHOW = "use_own_cache(); print(os.environ['MIOPEN_USER_DB_PATH'])"
FAULTS = [b"error too many workers\n", b"", b"ok /cut-off", b"ok \n", b"\xff\x1b[2J\n", b"ok /" + 9000 * b"x" + b"\n"]


@pytest.mark.parametrize("variables, start", [
    ({"LOCAL_RANK": "3", "LOCAL_WORLD_SIZE": "8"}, "cache rank3 8 "),
    ({"LOCAL_RANK": "007"}, "cache rank7 1 "),
    ({"LOCAL_RANK": "0"}, "cache rank0 1 "),
    ({}, "cache - 1 "),
    ({"LOCAL_RANK": "-1", "LOCAL_WORLD_SIZE": "many"}, "cache - 1 "),
    ({"LOCAL_RANK": "1\n"}, "cache - 1 "),
    ({"LOCAL_RANK": 30 * "9"}, "cache - 1 "),
])
def test_request(machine, start_agent, variables, start):
    agent = start_agent(machine.enter_step(), b"ok /own\n")
    assert machine.run(CALL, **variables) == (["/own"], "")
    assert agent.requests == [os.fsencode(start + machine.variables["MIOPEN_USER_DB_PATH"] + "\n")]


def test_every_form_changes_for_c_code_too(machine, start_agent):
    start_agent(machine.enter_step(), b"ok /own cache\xff\n")
    lines, _ = machine.run("use_own_cache(); os.system('/usr/bin/env')")
    assert {line.partition("=")[0] for line in lines if line.endswith("=/own cache\udcff")} == {
        form + name for form in ("", "APPTAINERENV_", "SINGULARITYENV_")
        for name in ("MIOPEN_USER_DB_PATH", "MIOPEN_CUSTOM_CACHE_DIR")}


def test_a_process_asks_once_and_its_fork_again(machine, start_agent):
    agent = start_agent(machine.enter_step(), b"ok /own\n")
    machine.run("use_own_cache(); use_own_cache(); os.wait() if os.fork() else use_own_cache()")
    assert agent.requests[1:] == [b"cache - 1 /own\n"]


def test_run_directory_longer_than_a_socket_address(machine, start_agent):
    start_agent(machine.enter_step(200 * "r"), b"ok /own\n")
    assert machine.run(CALL) == (["/own"], "")


@pytest.mark.parametrize("answer", FAULTS, ids=range(len(FAULTS)))
def test_bad_answer_gives_a_lone_cache_and_one_line(machine, start_agent, answer):
    run = machine.enter_step()
    start_agent(run, answer)
    (cache,), errors = machine.run(SHOW)
    assert [cache] == [str(path) for path in run.glob("caches/lone-*")]
    assert errors.startswith("miopen-cache: the step's agent") and errors.endswith("this worker runs cold\n")
    assert errors[:-1].isprintable()


def test_silent_agent_is_given_up(machine, start_agent):
    start_agent(machine.enter_step(), None)
    (cache,), errors = machine.run("from miopen_cache import _agent; _agent.ANSWER_SECONDS = 0.1\n" + SHOW)
    assert "/lone-" in cache and "timed out" in errors


def test_strict_without_agent_keeps_the_guarded_cache(machine):
    run = machine.enter_step()
    (run / "strict").touch()
    lines, errors = machine.run(CALL + "\n" + SHOW)
    assert lines == ["None", str(run / "caches" / "0")]
    assert errors.count("\n") == 1 and "shares its task's cache" in errors


def test_no_room_for_a_lone_cache_is_no_exception(machine):
    run = machine.enter_step()
    (run / "caches").rename(run / "gone")
    lines, errors = machine.run(CALL)
    assert lines == ["None"] and "shares its task's cache" in errors


def test_unbound_run_directory_still_isolates_and_names_the_remedy(machine):
    (cache,), errors = machine.run(SHOW, MIOPEN_CACHE_RUN=str(machine.top / "absent"))
    assert os.path.dirname(cache) == str(machine.tmp) and "bind $MIOPEN_CACHE_RUN" in errors


@pytest.mark.parametrize("harm", ["sys.stderr = None", "sys.stderr.close()"])
def test_missing_standard_error_is_no_exception(machine, harm):
    machine.enter_step()
    (cache,), _ = machine.run("import sys; {}\n{}".format(harm, CALL))
    assert "/lone-" in cache
