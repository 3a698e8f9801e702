"""convs for Python programs, in place of a framework's convolutions."""
import ctypes
import glob
import os


def here(first, count):
    """Loads MIOpen into this very process, which must be python-with-miopen, and prints as convs does."""
    process = ctypes.CDLL(None)
    arguments = (ctypes.c_char_p * 4)(b"convs", b"%d" % first, b"%d" % count, None)
    ctypes.c_int.in_dll(process, "optind").value = 0
    failed = process.convs_main(3, arguments)
    process.fflush(None)
    assert not failed


def lock_file():
    """The lock of this process's find records. Processes with one cache have the same."""
    paths = map(os.path.realpath, glob.glob("/proc/self/fd/*"))
    return min(path for path in paths if path.endswith(".ufdb.txt.lock"))
