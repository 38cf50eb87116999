"""The one place that decides whether code is traced for a CPU or for an accelerator.

Both paths give the same results. A CPU gains by skipping idle slots. On an accelerator, launching kernels and
waiting for a loop's condition cost more than the work for idle slots does.
"""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import wraps
from typing import Any, TypeVar, cast

import jax

Method = TypeVar("Method", bound=Callable[..., Any])

# It is part of the key of jit's caches, so code traced for one path is never reused for the other.
_chosen = jax.make_user_context(default_value=None)


def on_accelerator() -> bool:
    """Whether what is being traced takes the accelerator's path. Outside a batch, the default device says."""
    if _chosen.value is not None:
        return _chosen.value
    device = jax.default_device.value or jax.default_backend()  # a device, or the name of a platform
    return getattr(device, "platform", device) != "cpu"


def code_path(*, accelerator: bool) -> AbstractContextManager[Any]:
    """What is traced inside takes this path on any device, so that a CPU can test an accelerator's.

    Args:
        accelerator: True for the accelerator's path, and False for the CPU's.
    """
    return _chosen(accelerator)


def code_path_of(devices: Sequence[jax.Device] | None) -> AbstractContextManager[Any]:
    """The path that suits `devices`, unless one has been chosen already."""
    if devices is None or _chosen.value is not None:
        return nullcontext()
    accelerator = devices[0].platform != "cpu"
    if accelerator == on_accelerator():
        return nullcontext()  # a context would make jit trace the same code again
    return code_path(accelerator=accelerator)


def for_own_devices(method: Method) -> Method:
    """Traces a method for `self.devices`. Put it below the `jit`."""

    @wraps(method)
    def traced(self: Any, *args: Any, **kwargs: Any) -> Any:
        with code_path_of(self.devices):
            return method(self, *args, **kwargs)

    return cast(Method, traced)
