"""Asks a step's agent for a directory, as lib/protocol/request.c does. lib/protocol/hello.h has the layouts."""
import os
import socket
import struct

# An agent that has to fill the directory first may wait for the store this long, and then some.
ANSWER_SECONDS = 25.0
LONGEST_ADDRESS = 107
REQUEST = struct.Struct("II64s")
REQUEST_CACHE = 3
ANSWER = struct.Struct("I")
ANSWER_REFUSED = 1 << 5
TERMS = struct.Struct("III")
CONCERNS_MIOPEN = (b"MIOPEN", b"HIPRTC_", b"AMD_COMGR_", b"HSA_OVERRIDE_GFX_VERSION")


def ask(run: str, name: str) -> None:
    """Has the agent make RUN/caches/NAME, and warm it if the step names its library."""
    words = b"".join(b"%s=%s\0" % item for item in os.environb.items() if item[0].startswith(CONCERNS_MIOPEN))
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as connection:
        connection.settimeout(ANSWER_SECONDS)
        try:
            _connect(connection, run)
            connection.send(REQUEST.pack(REQUEST_CACHE, 0, os.fsencode(name)) + words, socket.MSG_NOSIGNAL)
            answer = connection.recv(ANSWER.size)
        except OSError as error:
            raise OSError("cannot reach the step's agent: {}".format(error.strerror or error)) from error
    if len(answer) != ANSWER.size or ANSWER.unpack(answer)[0] & ANSWER_REFUSED:
        raise OSError("the step's agent gave no cache")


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


def may_be_strict(run: str) -> bool:
    try:
        with open(os.path.join(run, "terms"), "rb") as terms:
            return bool(TERMS.unpack(terms.read(TERMS.size))[1])
    except (OSError, struct.error):
        return True
