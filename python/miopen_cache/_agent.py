"""Asks a step's agent for a cache. lib/agent/workers.h has the protocol, and lib/node/rundir.h the file names."""
import os
import socket
import tempfile

# An agent that has to fill the cache first may wait for the store this long, and then some.
ANSWER_SECONDS = 25.0
LONGEST_ADDRESS = 107
LONGEST_ANSWER = 8192


def ask(run: str, name: str, workers: int, present: str) -> str:
    """Returns the cache of the worker `name` ("-" for a new one), to which this process then belongs."""
    request = "cache {} {} {}\n".format(name, workers, present.partition("\n")[0])
    with socket.socket(socket.AF_UNIX, socket.SOCK_STREAM) as connection:
        connection.settimeout(ANSWER_SECONDS)
        try:
            _connect(connection, run)
            connection.sendall(os.fsencode(request), socket.MSG_NOSIGNAL)
            with connection.makefile("rb") as stream:
                answer = os.fsdecode(stream.readline(LONGEST_ANSWER))
        except OSError as error:
            raise OSError("cannot reach the step's agent: {}".format(error.strerror or error)) from error
    if not answer.endswith("\n"):
        raise OSError("the step's agent did not answer")
    if not answer.startswith("ok /"):
        raise OSError("the step's agent answered: " + answer[:-1])
    return answer[len("ok "):-1]


def _connect(connection: socket.socket, run: str) -> None:
    address = os.fsencode(os.path.join(run, "socket"))
    # The way through /proc fits any run directory into an address, but not every sandbox mounts /proc.
    if len(address) <= LONGEST_ADDRESS:
        connection.connect(address)
        return
    run_fd = os.open(run, os.O_RDONLY | os.O_DIRECTORY)
    try:
        connection.connect("/proc/self/fd/{}/socket".format(run_fd))
    finally:
        os.close(run_fd)


def is_strict(run: str) -> bool:
    return os.path.lexists(os.path.join(run, "strict"))


def make_lone_cache(run: str) -> str:
    """It is cold and nothing is saved from it, but it is the worker's own and goes with the step."""
    return tempfile.mkdtemp(prefix="lone-", dir=os.path.join(run, "caches"))
