"""Each test runs its Python in processes of its own, as the package changes the process that calls it."""
import os
import socket
import struct
import subprocess
import sys
import threading
from collections import namedtuple
from pathlib import Path

import pytest

PACKAGE = Path(__file__).resolve().parents[1]
Request = namedtuple("Request", "kind descriptors name words")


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

    def enter_step(self, name="run", strict=False, shim=False):
        run = self.top / name
        (run / "caches" / "0").mkdir(parents=True)
        self.variables.update(MIOPEN_CACHE_RUN=str(run), MIOPEN_USER_DB_PATH=str(run / "caches" / "0"))
        (run / "terms").write_bytes(struct.pack("III", 1000, strict, False))
        if shim:
            # Any library will do, as no MIOpen is loaded.
            maps = Path("/proc/self/maps").read_text().split()
            (run / "shim.so").symlink_to(next(word for word in maps if "/libm.so" in word or "/libm-" in word))
            self.variables["LD_PRELOAD"] = str(run / "shim.so")
        return run


class Agent:
    """Records requests and gives each the same answer; None keeps the client waiting."""

    def __init__(self, run, answer):
        self.requests = []
        self.listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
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
            with client:
                request = client.recv(1 << 16)
                kind, descriptors, name = struct.unpack_from("II64s", request)
                self.requests.append(Request(kind, descriptors, name.rstrip(b"\0").decode(), request[72:].split(b"\0")))
                if answer is None:
                    client.recv(1)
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

    def start(run, answer=struct.pack("I", 1)):
        agents.append(Agent(run, answer))
        return agents[-1]

    yield start
    for agent in agents:
        agent.stop()
