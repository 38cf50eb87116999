"""How Ctrl-C and SIGTERM reach a run."""

import contextlib
import signal
import threading
import time
from collections.abc import Iterator

# `timeout` signals a process and then its group, so one request can arrive twice. No person is as quick.
ECHO_SECONDS = 0.3


class StopRequest:
    """Whether a signal has asked the run to save and stop."""

    def __init__(self) -> None:
        self._received_at: float | None = None

    @property
    def is_received(self) -> bool:
        return self._received_at is not None

    def receive(self, number: int, _: object) -> None:
        """Only a later Ctrl-C stops at once. A scheduler that cannot wait follows SIGTERM with SIGKILL."""
        now = time.monotonic()
        if self._received_at is None:
            self._received_at = now
        elif number == signal.SIGINT and now - self._received_at > ECHO_SECONDS:
            raise KeyboardInterrupt


@contextlib.contextmanager
def deferring_signals(request: StopRequest) -> Iterator[None]:
    """Within the block, Ctrl-C and SIGTERM go to `request`."""
    numbers = (signal.SIGINT, signal.SIGTERM) if _can_handle_signals() else ()
    previous = {number: signal.signal(number, request.receive) for number in numbers}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler or signal.SIG_DFL)


def take_back_sigterm() -> None:
    """Put back the handler that Python knows of.

    `jax.distributed.initialize` installs one of its own behind Python's back, which only notes the signal.
    """
    if _can_handle_signals():
        signal.signal(signal.SIGTERM, signal.getsignal(signal.SIGTERM) or signal.SIG_DFL)


def _can_handle_signals() -> bool:
    return threading.current_thread() is threading.main_thread()
