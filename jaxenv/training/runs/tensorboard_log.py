"""A run's metrics for TensorBoard."""

import time
from collections.abc import Mapping
from pathlib import Path

from jaxenv.kit.files import errors_naming

TENSORBOARD_FOLDER = "tensorboard"  # in a run's folder


def require_tensorboard() -> None:
    """Raise unless the extra is installed."""
    try:
        import tensorboardX  # noqa: F401
    except ImportError:
        raise ValueError('run.tensorboard needs an extra: pip install "jaxenv[tensorboard]"') from None


class TensorBoardLog:
    """Writes each row at once. A SummaryWriter's thread would die on a full disk, and the run hang on it."""

    def __init__(self, folder: Path, first_step: int) -> None:
        """TensorBoard hides what earlier sittings wrote from `first_step` on."""
        from tensorboardX.event_file_writer import EventsWriter
        from tensorboardX.proto.event_pb2 import Event, SessionLog

        self._folder = folder
        folder.mkdir(exist_ok=True)
        # The suffix keeps apart the files of two sittings that begin within one second.
        self._writer = EventsWriter(str(folder.resolve() / "events"), f".{first_step:012}")
        start = SessionLog(status=SessionLog.START)
        self._writer.write_event(Event(wall_time=time.time(), step=first_step, session_log=start))

    def log(self, steps: int, values: Mapping[str, float]) -> None:
        """Record `values`, by their names, as those after `steps` steps of training."""
        from tensorboardX.proto.event_pb2 import Event
        from tensorboardX.summary import scalar

        with errors_naming(self._folder):
            for name, value in values.items():
                event = Event(wall_time=time.time(), step=steps, summary=scalar(name, value))
                self._writer.write_event(event)
            self._writer.flush()

    def close(self) -> None:
        """Close the sitting's file."""
        with errors_naming(self._folder):
            self._writer.close()
