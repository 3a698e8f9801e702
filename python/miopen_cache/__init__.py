"""Gives each worker of a parallel program a MIOpen cache of its own.

    import miopen_cache
    miopen_cache.use_own_cache()  # before the first use of the GPU
"""
from ._worker import use_own_cache

__all__ = ["use_own_cache"]
