"""Joining the other processes of a training run, each with its own GPUs."""

import os
import re
from typing import Any

import jax

# The processes end a run together, so one that is missed for this long has been killed.
_SECONDS_TO_WAIT_AT_EXIT = 20


def join(coordinator: str | None, num_processes: int | None, process_id: int | None) -> None:
    """Join a run whose processes were started by hand. Each uses all the GPUs that it sees.

    Args:
        coordinator: The `HOST:PORT` at which process 0 listens.
        num_processes: How many the run has.
        process_id: This one's number, from 0.
    """
    _initialize(coordinator, num_processes, process_id, gpus=None)


def join_job(coordinator: str | None, num_processes: int | None, process_id: int | None) -> None:
    """Join a job of Slurm or Open MPI, which supplies any argument that is None. They are as in `join`."""
    # JAX has no public way to learn a job's address before it listens there.
    from jax._src.clusters import OmpiCluster, SlurmCluster

    coordinator = coordinator or os.environ.get("JAX_COORDINATOR_ADDRESS")
    job = next((each for each in (OmpiCluster, SlurmCluster) if each.is_env_present()), None)
    if job is None:
        if None in (coordinator, num_processes, process_id):
            raise ValueError("--distributed found no job; start the command with srun or mpirun")
        join(coordinator, num_processes, process_id)
        return
    _initialize(
        coordinator or job.get_coordinator_address(None, os.environ.get("JAX_COORDINATOR_PORT")),
        job.get_process_count() if num_processes is None else num_processes,
        job.get_process_id() if process_id is None else process_id,
        _own_gpus(job),
    )


def _initialize(
    coordinator: str | None, num_processes: int | None, process_id: int | None, gpus: list[int] | None
) -> None:
    if coordinator is None or num_processes is None or process_id not in range(num_processes):
        raise ValueError("Give --coordinator, --num-processes N and a --process-id from 0 to N - 1 together")
    if not re.fullmatch(r".+:\d+", coordinator):
        raise ValueError(f"The coordinator must be HOST:PORT, not {coordinator!r}")
    # That service would catch SIGTERM, and only take note of it.
    jax.config.update("jax_enable_preemption_service", False)
    # JAX would otherwise listen on every interface, and ask cloud services where it runs.
    jax.distributed.initialize(
        coordinator,
        num_processes,
        process_id,
        local_device_ids=gpus,
        coordinator_bind_address=os.environ.get("JAX_COORDINATOR_BIND_ADDRESS") or coordinator,
        cluster_detection_method="deactivate",
        shutdown_timeout_seconds=_SECONDS_TO_WAIT_AT_EXIT,
    )


def _own_gpus(job: Any) -> list[int] | None:
    """This task's share of the GPUs that it sees, or None for all of them.

    JAX would take the one that has the task's number on its node, which suits only one task for each GPU.
    """
    tasks = _mpi_tasks_here() if job.name == "ompi" else _slurm_tasks_here()
    if tasks == 1 or os.environ.get("JAX_LOCAL_DEVICE_IDS"):  # which JAX reads itself
        return None
    task = job.get_local_process_id()
    visible = _count_visible_gpus()
    if job.name == "slurm" and _slurm_has_dealt_gpus(tasks, visible):
        return None
    count = _number("SLURM_GPUS_ON_NODE") if visible is None else visible
    if count is None or tasks is None:
        return None if count == 1 else [task]
    if count <= 1:
        return None
    share, spare = divmod(count, tasks)
    if spare:
        raise ValueError(
            f"{tasks} tasks cannot share this node's {count} GPUs evenly. Start one task for each GPU or "
            "one for each node, or choose each task's GPUs with JAX_LOCAL_DEVICE_IDS."
        )
    return list(range(task * share, (task + 1) * share))


def _slurm_has_dealt_gpus(tasks: int | None, visible: int | None) -> bool:
    """Whether each task sees only its own. With `--gpu-bind=none`, it sees more than it asked for."""
    asked = _number("SLURM_GPUS_PER_TASK")
    if visible is None or tasks is None:
        return asked is not None
    sees_its_share = visible * tasks == _number("SLURM_GPUS_ON_NODE")
    return visible == asked or sees_its_share


def _slurm_tasks_here() -> int | None:
    """Slurm writes `2(x3),1` for three nodes with two tasks each, and a fourth with one."""
    runs = re.findall(r"(\d+)(?:\(x(\d+)\))?", os.environ.get("SLURM_STEP_TASKS_PER_NODE", ""))
    by_node = [int(tasks) for tasks, nodes in runs for _ in range(int(nodes or 1))]
    node = _number("SLURM_NODEID")
    return by_node[node] if node is not None and node < len(by_node) else None


def _mpi_tasks_here() -> int | None:
    return _number("OMPI_COMM_WORLD_LOCAL_SIZE")


def _count_visible_gpus() -> int | None:
    """None if nothing lists them. Asking JAX would start it, after which it cannot join."""
    listed = os.environ.get("CUDA_VISIBLE_DEVICES")
    return None if listed is None else len(listed.replace(",", " ").split())


def _number(variable: str) -> int | None:
    """A count of GPUs may follow their type, as in `h100:2`."""
    text = os.environ.get(variable, "").rpartition(":")[2]
    return int(text) if text.isdecimal() else None
