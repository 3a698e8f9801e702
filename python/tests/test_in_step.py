"""use_own_cache() against a scripted agent. tests/e2e/workers.bats has the real one."""
import os
import re
import struct

import pytest

CALL = "print(use_own_cache())"
SHOW = "use_own_cache(); print(os.environ['MIOPEN_USER_DB_PATH'])"
ENV = "use_own_cache(); os.system('/usr/bin/env')"
NEW = "new-[0-9a-f]{16}"


@pytest.mark.parametrize("present, rank, name", [
    ("0", "3", r"0\.rank3"),
    ("0", "007", r"0\.rank7"),
    ("0", "0", r"0\.rank0"),
    ("0.rank1", "1", r"0\.rank1"),
    ("0.rank1", "2", r"0\.rank1\.rank2"),
    (50 * "x", "2", NEW),
    ("0", "", NEW),
    ("0", "-1", NEW),
    ("0", "1\n", NEW),
    ("0", 30 * "9", NEW),
])
def test_request(machine, start_agent, present, rank, name):
    run = machine.enter_step()
    agent = start_agent(run)
    lines, errors = machine.run(CALL, LOCAL_RANK=rank, MIOPEN_USER_DB_PATH=str(run / "caches" / present))
    request, = agent.requests
    assert (request.kind, request.descriptors) == (3, 0) and re.fullmatch(name, request.name)
    assert (lines, errors) == ([str(run / "caches" / request.name)], "")


def test_the_agent_learns_the_variables_that_concern_miopen_and_no_other(machine, start_agent):
    agent = start_agent(machine.enter_step())
    machine.run(CALL, MIOPEN_FIND_MODE="1", HIPRTC_COMPILE_OPTIONS_APPEND="-O1 \udcff", OTHER="1")
    words = set(agent.requests[0].words)
    assert {b"MIOPEN_FIND_MODE=1", b"HIPRTC_COMPILE_OPTIONS_APPEND=-O1 \xff"} < words and b"OTHER=1" not in words


def test_every_form_changes_for_c_code_too(machine, start_agent):
    start_agent(machine.enter_step("run \udcff"))
    lines, _ = machine.run(ENV, LOCAL_RANK="1")
    assert {line.partition("=")[0] for line in lines if line.endswith("/run \udcff/caches/0.rank1")} == {
        form + name for form in ("", "APPTAINERENV_", "SINGULARITYENV_")
        for name in ("MIOPEN_USER_DB_PATH", "MIOPEN_CUSTOM_CACHE_DIR")}


def test_the_users_and_an_images_own_directories_stay_known_to_the_shim(machine, start_agent):
    run = machine.enter_step(shim=True)
    start_agent(run)
    lines, _ = machine.run(ENV, LOCAL_RANK="1", MIOPEN_USER_DB_PATH="/tuned")
    assert "MIOPEN_CACHE_KEPT_MIOPEN_USER_DB_PATH=/tuned" in lines
    assert "APPTAINERENV_MIOPEN_USER_DB_PATH=${MIOPEN_USER_DB_PATH:-%s/caches/x.rank1}" % run in lines


def test_a_process_asks_once_and_its_fork_again(machine, start_agent):
    agent = start_agent(machine.enter_step())
    machine.run("use_own_cache(); use_own_cache(); os.wait() if os.fork() else use_own_cache()")
    assert len(agent.requests) == len({request.name for request in agent.requests}) == 2


def test_run_directory_longer_than_a_socket_address(machine, start_agent):
    agent = start_agent(machine.enter_step(200 * "r"))
    assert machine.run(CALL)[1] == "" and agent.requests


@pytest.mark.parametrize("answer", [b"", b"\1", struct.pack("I", 1 << 5)])
def test_bad_answer_gives_a_cold_cache_and_one_line(machine, start_agent, answer):
    run = machine.enter_step()
    start_agent(run, answer)
    (cache,), errors = machine.run(SHOW)
    assert [cache] == [str(path) for path in run.glob("caches/new-*")]
    assert errors == "miopen-cache: the step's agent gave no cache; this worker runs cold\n"


def test_silent_agent_is_given_up(machine, start_agent):
    start_agent(machine.enter_step(), None)
    (cache,), errors = machine.run("from miopen_cache import _agent; _agent.ANSWER_SECONDS = 0.1\n" + SHOW)
    assert "/new-" in cache and "timed out" in errors


@pytest.mark.parametrize("terms_are_known", [True, False])
def test_strict_without_agent_keeps_the_guarded_cache(machine, terms_are_known):
    run = machine.enter_step(strict=True)
    if not terms_are_known:
        (run / "terms").unlink()
    lines, errors = machine.run(CALL + "\n" + SHOW)
    assert lines == ["None", str(run / "caches" / "0")]
    assert errors.count("\n") == 1 and "keeps the cache that it has" in errors


def test_no_room_for_a_cold_cache_is_no_exception(machine):
    run = machine.enter_step()
    (run / "caches").rename(run / "gone")
    lines, errors = machine.run(CALL)
    assert lines == ["None"] and "keeps the cache that it has" in errors


def test_unbound_run_directory_still_isolates_and_names_the_remedy(machine):
    (cache,), errors = machine.run(SHOW, MIOPEN_CACHE_RUN=str(machine.top / "absent\x1b[2J"))
    assert os.path.dirname(cache) == str(machine.tmp) and "bind $MIOPEN_CACHE_RUN" in errors
    assert errors[:-1].isprintable()


@pytest.mark.parametrize("harm", ["sys.stderr = None", "sys.stderr.close()"])
def test_missing_standard_error_is_no_exception(machine, harm):
    machine.enter_step()
    (cache,), _ = machine.run("import sys; {}\n{}".format(harm, CALL))
    assert "/new-" in cache
