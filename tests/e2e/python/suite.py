"""A test suite that knows nothing of miopen-cache. Each test runs one shape, and prints into files *.log."""
import os
import signal
import subprocess

import pytest

# What a framework would see that a conftest.py imports.
CACHE_AT_IMPORT = os.environ.get("MIOPEN_USER_DB_PATH")


@pytest.mark.parametrize("shape", range(4))
def test_convolution(shape):
    with open("%d.log" % shape, "w") as log:
        print("cache=%s" % CACHE_AT_IMPORT, file=log, flush=True)
        subprocess.run(["convs", str(shape), "1"], stdout=log, check=True)
    if os.environ.get("CRASH_AT") == str(shape):
        os.kill(os.getpid(), signal.SIGKILL)
