"""What a run needs to give the same numbers in every sitting: one precision, and repeatable kernels."""

import warnings
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import jax

from jaxenv.kit import jit_with_env
from jaxenv.kit.code_paths import code_path_of
from jaxenv.training.algorithms.base import BaseTrainer
from jaxenv.training.config import Config
from jaxenv.training.networks.agent import automatic_precision

REPEATABLE_GPU_OPTIONS: dict[str, Any] = {
    # Kernels are not chosen by timing them, and cuDNN and cuBLAS may not add atomically.
    "xla_gpu_exclude_nondeterministic_ops": True,
    # XLA then has no use for Triton's matrix products, and without a device it fails on any that it made.
    "xla_gpu_enable_triton_gemm": False,
    # The first option would also turn scatters into sorts or serial loops. Ours repeat as they are: none
    # adds floats at a shared index, or writes different values to one.
    "xla_disable_hlo_passes": "scatter_expander,scatter_determinism_expander",
}


def compiled(method: Callable[..., Any], trainer: BaseTrainer, repeatable: bool) -> Callable[..., Any]:
    """A trainer's method, as a run calls it. Only an outermost jit takes options, so its own cannot."""
    on_gpu = (trainer.devices or jax.local_devices())[0].platform == "gpu"
    return partial(_with_repeatable_kernels(method) if repeatable and on_gpu else method, trainer)


@cache
def _with_repeatable_kernels(method: Callable[..., Any]) -> Callable[..., Any]:
    return jit_with_env(static_argnums=0, compiler_options=REPEATABLE_GPU_OPTIONS)(method)


def with_settled_precision(config: Config, stored: Config | None, devices: Sequence[Any] | None) -> Config:
    """With "auto" replaced by the precision of the `stored` run, or else by what suits `devices`."""
    if config.network.precision != "auto":
        return config
    if stored and stored.network.precision != "auto":
        return with_precision(config, stored.network.precision)
    with code_path_of(devices):
        precision = automatic_precision()
    if stored:
        warnings.warn(
            f"This run has not stored its precision, and goes on in {precision}. "
            "Set network.precision if it began in another.",
            stacklevel=6,
        )
    return with_precision(config, precision)


def with_precision(config: Config, precision: str) -> Config:
    network = config.network.model_copy(update={"precision": precision})
    return config.model_copy(update={"network": network})
