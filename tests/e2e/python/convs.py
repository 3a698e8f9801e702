"""convs for Python programs, in place of a framework's convolutions."""
import ctypes


def here(first, count):
    """Loads MIOpen into this very process, which must be python-with-miopen, and prints as convs does."""
    process = ctypes.CDLL(None)
    arguments = (ctypes.c_char_p * 4)(b"convs", b"%d" % first, b"%d" % count, None)
    ctypes.c_int.in_dll(process, "optind").value = 0
    failed = process.convs_main(3, arguments)
    process.fflush(None)
    assert not failed
