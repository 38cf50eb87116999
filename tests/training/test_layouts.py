"""How `jaxenv train` joins a job. `jax.distributed.initialize` is a mock, so nothing listens or connects."""

import os
from unittest import mock

import jax
import pytest

from jaxenv.cli.main import main

_JOB_VARIABLES = ("SLURM_", "OMPI_", "JAX_COORDINATOR_", "JAX_LOCAL_DEVICE_IDS", "CUDA_VISIBLE_DEVICES")
FOUR = "0,1,2,3"


@pytest.fixture
def join(tmp_path):
    """Runs the command as a process that has these variables, and gives the arguments of `initialize`."""

    def run(variables, arguments=("--distributed",), status=0):
        others = {name: value for name, value in os.environ.items() if not name.startswith(_JOB_VARIABLES)}
        own = {name: str(value) for name, value in variables.items() if value is not None}
        with (
            mock.patch.dict(os.environ, others | own, clear=True),
            mock.patch.object(jax.distributed, "initialize", autospec=True) as initialize,
            mock.patch("jaxenv.training.train"),
        ):
            assert main(["train", "pistonball", "--out", str(tmp_path), *arguments]) == status
        return initialize.call_args

    return run


def slurm_task(task=0, visible=FOUR, tasks_per_node="4(x2)", node=1, **more):
    return {
        "SLURM_JOB_ID": 7,
        "SLURM_STEP_NODELIST": "127.0.0.[1-2]",
        "SLURM_NTASKS": 8,
        "SLURM_PROCID": 4 + task,
        "SLURM_LOCALID": task,
        "SLURM_NODEID": node,
        "SLURM_STEP_TASKS_PER_NODE": tasks_per_node,
        "CUDA_VISIBLE_DEVICES": visible,
        **more,
    }


def mpi_task(task, tasks):
    return {
        "OMPI_MCA_orte_hnp_uri": "4096.0;tcp://127.0.0.1:1",
        "OMPI_COMM_WORLD_SIZE": tasks,
        "OMPI_COMM_WORLD_RANK": task,
        "OMPI_COMM_WORLD_LOCAL_RANK": task,
        "OMPI_COMM_WORLD_LOCAL_SIZE": tasks,
        "CUDA_VISIBLE_DEVICES": FOUR,
    }


# The tasks of one node that has four GPUs.
LAYOUTS = {
    "a task for each GPU": [slurm_task(task) for task in range(4)],
    "a task for the node": [slurm_task(tasks_per_node="1(x2)")],
    "two tasks": [slurm_task(task, tasks_per_node="2(x2)") for task in range(2)],
    "unlike nodes": [slurm_task(task, tasks_per_node="1(x3),2,1", node=3) for task in range(2)],
    "gpus-per-task=1": [slurm_task(task, task, SLURM_GPUS_PER_TASK=1) for task in range(4)],
    "gpus-per-task=h100:2": [
        slurm_task(task, visible, "2(x2)", SLURM_GPUS_PER_TASK="h100:2")
        for task, visible in enumerate(["0,1", "2,3"])
    ],
    "gpus-per-task=1, gpu-bind=none": [slurm_task(task, SLURM_GPUS_PER_TASK=1) for task in range(4)],
    "gpu-bind=single": [slurm_task(task, task) for task in range(4)],
    "gpu-bind=per_task:2": [
        slurm_task(task, visible, "2(x2)", SLURM_GPUS_ON_NODE=4)
        for task, visible in enumerate(["0,1", "2,3"])
    ],
    "unlisted GPUs, a task for each": [slurm_task(task, None) for task in range(4)],
    "unlisted GPUs, two tasks": [slurm_task(task, None, "2(x2)", SLURM_GPUS_ON_NODE=4) for task in range(2)],
    "unlisted GPUs, one task": [slurm_task(0, None, "1(x2)")],
    "mpirun, a task for each GPU": [mpi_task(task, 4) for task in range(4)],
    "mpirun, a task for the node": [mpi_task(0, 1)],
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_gpu_of_a_node_is_used_once(join, layout):
    used = []
    for task in LAYOUTS[layout]:
        visible = (FOUR if task["CUDA_VISIBLE_DEVICES"] is None else str(task["CUDA_VISIBLE_DEVICES"])).split(
            ","
        )
        chosen = join(task).kwargs["local_device_ids"]
        used += visible if chosen is None else [visible[index] for index in chosen]
    assert ",".join(used) == FOUR


def test_the_coordinator_listens_on_its_own_address_only(join):
    by_hand = "--coordinator", "127.0.0.1:5", "--num-processes", "2", "--process-id", "1"
    for call, expected in [
        (join(slurm_task(2)), ("127.0.0.1:61447", 8, 6)),
        (join(mpi_task(1, 2)), ("127.0.0.1:61441", 2, 1)),
        (join(slurm_task(JAX_COORDINATOR_PORT=9)), ("127.0.0.1:9", 8, 4)),
        (join(slurm_task(), ["--distributed", *by_hand[:2]]), ("127.0.0.1:5", 8, 4)),
        (join({}, by_hand), ("127.0.0.1:5", 2, 1)),
    ]:
        assert call.args == expected
        assert call.kwargs["coordinator_bind_address"] == expected[0]
        assert call.kwargs["cluster_detection_method"] == "deactivate"


def test_the_users_own_variables_stand(join):
    call = join(slurm_task(JAX_COORDINATOR_BIND_ADDRESS="127.0.0.2:9", JAX_LOCAL_DEVICE_IDS=3))
    assert call.kwargs["coordinator_bind_address"] == "127.0.0.2:9"
    assert call.kwargs["local_device_ids"] is None, "so JAX reads the variable"


@pytest.mark.parametrize(
    ("variables", "arguments", "message"),
    [
        ({}, ["--distributed"], "found no job"),
        (slurm_task(tasks_per_node="3(x2)"), ["--distributed"], "3 tasks cannot share this node's 4 GPUs"),
        (slurm_task(), ["--distributed", "--coordinator", "127.0.0.1"], "must be HOST:PORT"),
        ({}, ["--coordinator", "127.0.0.1:5"], "together"),
    ],
)
def test_what_cannot_work_is_refused_before_joining(join, capsys, variables, arguments, message):
    assert join(variables, arguments, status=2) is None
    assert message in capsys.readouterr().err
