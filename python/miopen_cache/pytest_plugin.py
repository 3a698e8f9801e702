"""Gives each pytest-xdist worker a MIOpen cache of its own. `-p no:miopen_cache` turns it off."""
import os
from typing import TYPE_CHECKING, List

from . import _scratch, _worker

if TYPE_CHECKING:
    from pytest import Config


def pytest_addoption() -> None:
    """The earliest hook: no conftest.py has been imported, and standard error is not captured yet."""
    if os.environ.get("PYTEST_XDIST_WORKER") and not _worker.has_shim():
        # Not under the worker's name, as two test runs in one task would both have a gw0.
        _worker.become_worker(None)


def pytest_report_header(config: "Config") -> List[str]:
    if not _has_workers(config) or os.environ.get(_worker.RUN_VARIABLE):
        return []
    return ["miopen-cache: each worker starts with an empty MIOpen cache; use `miopen-cache run` for warm ones"]


def pytest_unconfigure(config: "Config") -> None:
    """A worker that crashed could not remove its own cache."""
    if _has_workers(config):
        _scratch.sweep()


def _has_workers(config: "Config") -> bool:
    return bool(config.pluginmanager.has_plugin("dsession"))
