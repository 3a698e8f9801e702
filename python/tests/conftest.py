"""Each test runs its Python in processes of its own, as the package changes the process that calls it."""
import os
import socket
import subprocess
import sys
import threading
from pathlib import Path

import pytest

PACKAGE = Path(__file__).resolve().parents[1]


class Machine:
    """A clean environment with an empty TMPDIR."""

    def __init__(self, top):
        self.top = top
        self.tmp = top / "tmp"
        self.tmp.mkdir()
        self.variables = {"PYTHONPATH": str(PACKAGE), "TMPDIR": str(self.tmp), "PYTHONDONTWRITEBYTECODE": "1"}

    def start(self, *arguments, **variables):
        return subprocess.Popen([sys.executable, *arguments], env={**self.variables, **variables}, cwd=str(self.top),
                                stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE,
                                encoding="utf-8", errors="surrogateescape")

    def finish(self, process, status=0):
        """Returns the lines of its output, and its standard error."""
        output, errors = process.communicate(timeout=120)
        assert process.returncode == status, output + errors
        return output.splitlines(), errors

    def run(self, code, status=0, **variables):
        return self.finish(self.start("-c", "import os; from miopen_cache import *\n" + code, **variables), status)

    def enter_step(self, name="run"):
        run = self.top / name
        (run / "caches" / "0").mkdir(parents=True)
        self.variables.update(MIOPEN_CACHE_RUN=str(run), MIOPEN_USER_DB_PATH=str(run / "caches" / "0"))
        return run


class Agent:
    """Records requests and gives each the same answer; None keeps the client waiting."""

    def __init__(self, run, answer):
        self.requests = []
        self.listener = socket.socket(socket.AF_UNIX)
        run_fd = os.open(str(run), os.O_RDONLY)
        self.listener.bind("/proc/self/fd/%d/socket" % run_fd)
        os.close(run_fd)
        self.listener.listen(8)
        self.thread = threading.Thread(target=self.serve, args=(answer,))
        self.thread.start()

    def serve(self, answer):
        while True:
            try:
                client = self.listener.accept()[0]
            except OSError:
                return
            with client, client.makefile("rb") as stream:
                self.requests.append(stream.readline())
                if answer is None:
                    stream.read()
                else:
                    client.sendall(answer)

    def stop(self):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.thread.join()
        self.listener.close()


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


@pytest.fixture
def start_agent():
    agents = []

    def start(run, answer):
        agents.append(Agent(run, answer))
        return agents[-1]

    yield start
    for agent in agents:
        agent.stop()
