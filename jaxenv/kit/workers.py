"""Lets the worker processes of a vector environment share one GPU.

JAX takes 75% of a GPU's memory when it starts, so a second process finds too little. It reads the variables
below only then, and not when it is imported.
"""

import multiprocessing
import os

_PREALLOCATE = "XLA_PYTHON_CLIENT_PREALLOCATE"
_MEMORY_SETTINGS = (_PREALLOCATE, "XLA_CLIENT_MEM_FRACTION", "XLA_PYTHON_CLIENT_MEM_FRACTION")


def share_gpu_among_workers() -> None:
    """In a worker, take GPU memory only as it is needed, unless the user has chosen otherwise."""
    # A spawned worker has its name before it imports the main script, and its parent only afterwards.
    if multiprocessing.current_process().name != "MainProcess":
        _allocate_on_demand()
    elif hasattr(os, "register_at_fork"):  # a fork server may import jaxenv before it has any workers
        os.register_at_fork(after_in_child=_allocate_on_demand)


def _allocate_on_demand() -> None:
    if not any(os.environ.get(name) for name in _MEMORY_SETTINGS):
        os.environ[_PREALLOCATE] = "false"


share_gpu_among_workers()  # on import, since a worker may start JAX before it builds its adapter
