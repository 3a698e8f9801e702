"""The pytest plugin's edges. tests/e2e/pytest.bats runs it with MIOpen."""
import configparser
import re
from pathlib import Path

import pytest

PYTEST = ("-m", "pytest", "-p", "xdist.plugin", "-p", "miopen_cache.pytest_plugin", "-p", "no:cacheprovider")


@pytest.fixture
def run_suite(machine):
    def run(assertion, *options, status=0):
        (machine.top / "test_it.py").write_text("import os\ndef test_it():\n    assert " + assertion)
        process = machine.start(*PYTEST, *options, "test_it.py", PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")
        return machine.finish(process, status)
    return run


def test_a_run_without_workers_is_left_alone(run_suite):
    lines, errors = run_suite("'MIOPEN_USER_DB_PATH' not in os.environ")
    assert "miopen-cache" not in "".join(lines) + errors


def test_workers_without_the_shim_ask_for_new_caches_whatever_their_rank(machine, start_agent, run_suite):
    agent = start_agent(machine.enter_step())
    machine.variables["LOCAL_RANK"] = "0"
    run_suite("'/caches/new-' in os.environ['MIOPEN_USER_DB_PATH']", "-n", "2")
    assert len({request.name for request in agent.requests}) == 2


def test_workers_with_the_shim_are_left_alone(machine, start_agent, run_suite):
    agent = start_agent(machine.enter_step(shim=True))
    run_suite("os.environ['MIOPEN_USER_DB_PATH'].endswith('/caches/0')", "-n", "1")
    assert not agent.requests


def test_a_dead_agent_fails_no_test_and_the_message_is_not_captured(machine, run_suite):
    machine.enter_step()
    _, errors = run_suite("'/new-' in os.environ['MIOPEN_USER_DB_PATH']", "-n", "1", "-W", "error::ResourceWarning")
    assert errors.count("this worker runs cold") == 1


def test_the_controller_removes_the_cache_of_a_crashed_worker_that_is_not_replaced(machine, run_suite):
    lines, _ = run_suite("os.path.isdir(os.environ['MIOPEN_USER_DB_PATH']) and os.kill(os.getpid(), 9)",
                         "-n", "1", "--max-worker-restart", "0", status=1)
    assert "crashed" in "".join(lines)
    assert not list(machine.tmp.glob("miopen-*"))


def test_the_package_has_the_projects_version():
    package = Path(__file__).resolve().parents[1]
    setup = configparser.ConfigParser()
    setup.read(str(package / "setup.cfg"))
    assert re.findall("^VERSION := (.*)", (package.parent / "Makefile").read_text(), re.M) == [
        setup["metadata"]["version"]]
