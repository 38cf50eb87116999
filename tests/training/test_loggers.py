"""Weights & Biases runs offline here, and the tests read what it would later upload."""

import json
import math
import os
import socket
import struct
import sys
from unittest import mock

import psutil
import pytest
import wandb
from tensorboardX.proto.event_pb2 import Event, SessionLog
from wandb.proto.wandb_internal_pb2 import Record

from jaxenv.training.runs.loggers import check_loggers, open_loggers

CONFIG = {"seed": 3, "ppo": {"total_steps": 300}}


@pytest.fixture(scope="module", autouse=True)
def server(tmp_path_factory):
    """A socket on loopback, which stands for W&B's server and for the cloud's metadata address."""
    home = tmp_path_factory.mktemp("wandb")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        address = f"http://127.0.0.1:{listener.getsockname()[1]}"
        environment = {name: value for name, value in os.environ.items() if not name.startswith("WANDB_")}
        environment |= {f"WANDB_{kind}_DIR": str(home) for kind in ("CACHE", "CONFIG", "DATA")}
        environment |= {
            "WANDB_MODE": "offline",
            "WANDB_BASE_URL": address,
            "WANDB_X_STATS_COREWEAVE_METADATA_BASE_URL": address,
        }
        with (
            mock.patch.dict(os.environ, environment, clear=True),
            mock.patch("wandb.util.image_id_from_k8s", side_effect=AssertionError("It asked Kubernetes")),
        ):
            yield listener
            wandb.teardown()


def sitting(folder, **changes):
    usual = {"tensorboard": False, "wandb_project": "trial", "config": CONFIG, "group": None}
    return open_loggers(folder, **{**usual, "resumed_at_steps": 0, **changes})


def wandb_files(folder):
    return sorted(folder.glob("wandb/offline-run-*/*.wandb"), key=lambda path: path.stat().st_mtime_ns)


def records(path):
    """Those of a W&B log that fits one block. The file and each record have a header of seven bytes."""
    data, found = path.read_bytes()[7:], []
    while data:
        _, length, _ = struct.unpack_from("<IHB", data)
        found.append(Record.FromString(data[7 : 7 + length]))
        data = data[7 + length :]
    return found


def of_kind(path, kind):
    return [getattr(record, kind) for record in records(path) if record.HasField(kind)]


def as_dict(items):
    values = {item.key or ".".join(item.nested_key): json.loads(item.value_json) for item in items}
    return {name: value for name, value in values.items() if not name.startswith("_")}


def history(path):
    return [as_dict(row.item) for row in of_kind(path, "history")]


def events(path):
    """Those of a TensorBoard file. Each has its length and a checksum before it, and a checksum after."""
    data, found = path.read_bytes(), []
    while data:
        (length,) = struct.unpack_from("<Q", data)
        found.append(Event.FromString(data[12 : 12 + length]))
        data = data[16 + length :]
    return found


def test_both_loggers_get_the_metrics(tmp_path):
    with sitting(tmp_path, tensorboard=True, group="wide") as loggers:
        loggers.log(100, {"entropy": 1.5, "episode_return": math.nan})
        loggers.log(100, {"evaluation/win_rate/rush": 0.25})

    (path,) = wandb_files(tmp_path)
    assert history(path) == [{"steps": 100, "entropy": 1.5}, {"steps": 100, "evaluation/win_rate/rush": 0.25}]
    (run,) = of_kind(path, "run")
    assert (run.project, run.run_group, run.display_name) == ("trial", "wide", tmp_path.name)
    assert as_dict(run.config.update) == CONFIG
    assert ("*", "steps") in [(metric.glob_name, metric.step_metric) for metric in of_kind(path, "metric")]
    assert [end.exit_code for end in of_kind(path, "exit")] == [0]

    (board,) = (tmp_path / "tensorboard").iterdir()
    points = [
        (each.step, value.tag, value.simple_value) for each in events(board) for value in each.summary.value
    ]
    assert points == [(100, "entropy", 1.5), (100, "evaluation/win_rate/rush", 0.25)]


def test_wandb_gets_nothing_but_the_config_and_the_metrics(tmp_path, server):
    with sitting(tmp_path) as loggers:
        print("a private remark")
        loggers.log(100, {"entropy": 1.5})
        (service,) = (child for child in psutil.Process().children() if child.name() == "wandb-core")
        assert "--no-observability" in service.cmdline()
        assert service.net_connections("inet") == []
        assert service.children() == []  # the probes of the hardware would run in one

    (path,) = wandb_files(tmp_path)
    kinds = {record.WhichOneof("record_type") for record in records(path)}
    assert kinds <= {"header", "run", "config", "metric", "history", "summary", "telemetry", "exit"}
    (run,) = of_kind(path, "run")
    assert (run.host, run.git.commit, run.git.remote_url) == ("", "", "")
    assert b"a private remark" not in path.read_bytes()
    assert list((path.parent / "files").rglob("*")) == []
    with pytest.raises(BlockingIOError):
        server.accept()


def test_a_resume_from_an_older_checkpoint_continues_the_run_and_loses_nothing(tmp_path):
    with sitting(tmp_path, tensorboard=True) as loggers:
        for steps in (100, 200, 300):
            loggers.log(steps, {"entropy": 1.0})
    longer = {"seed": 3, "ppo": {"total_steps": 900}}
    with sitting(tmp_path, tensorboard=True, resumed_at_steps=100, config=longer) as loggers:
        loggers.log(200, {"entropy": 0.5})

    first, second = (of_kind(path, "run")[0] for path in wandb_files(tmp_path))
    assert first.run_id == second.run_id == (tmp_path / "wandb" / "run_id.txt").read_text().strip()
    assert second.resume
    assert as_dict(second.config.update) == longer
    assert history(wandb_files(tmp_path)[1]) == [{"steps": 200, "entropy": 0.5}]
    logged = [each for path in sorted((tmp_path / "tensorboard").iterdir()) for each in events(path)]
    assert [each.step for each in logged if each.session_log.status == SessionLog.START] == [0, 101]


def test_a_run_that_starts_again_gets_a_new_id(tmp_path):
    for _ in range(2):
        with sitting(tmp_path):
            pass
    assert len({of_kind(path, "run")[0].run_id for path in wandb_files(tmp_path)}) == 2


def test_an_error_ends_the_run_as_failed(tmp_path):
    with pytest.raises(FloatingPointError), sitting(tmp_path):
        raise FloatingPointError
    assert [end.exit_code for end in of_kind(*wandb_files(tmp_path), "exit")] == [1]


def test_a_damaged_id_is_reported(tmp_path):
    (tmp_path / "wandb").mkdir()
    (tmp_path / "wandb" / "run_id.txt").write_bytes(b"\0\xff")
    with pytest.raises(ValueError, match=r"run_id\.txt no longer"), sitting(tmp_path, resumed_at_steps=100):
        pass


def test_a_refusal_to_start_becomes_one_line(tmp_path, monkeypatch):
    monkeypatch.setattr(wandb, "init", mock.Mock(side_effect=wandb.UsageError("No API key configured.")))
    with pytest.raises(ValueError, match=r"No API key configured\. .*WANDB_MODE=offline"), sitting(tmp_path):
        pass


def test_a_bad_project_name_is_refused_before_any_work():
    with pytest.raises(ValueError, match=r"run\.wandb: Invalid project name 'team/trial'"):
        check_loggers(tensorboard=False, wandb_project="team/trial")


def test_only_a_logger_that_is_asked_for_needs_its_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "wandb", None)
    monkeypatch.setitem(sys.modules, "tensorboardX", None)
    with pytest.raises(ValueError, match=r'pip install "jaxenv\[wandb\]"'):
        check_loggers(tensorboard=False, wandb_project="trial")
    with pytest.raises(ValueError, match=r'pip install "jaxenv\[tensorboard\]"'):
        check_loggers(tensorboard=True, wandb_project=None)
    with sitting(tmp_path, wandb_project=None) as loggers:
        loggers.log(100, {"entropy": 1.5})
    assert list(tmp_path.iterdir()) == []
