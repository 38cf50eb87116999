"""Checking a network against its contract. It is traced, and nothing is compiled."""

from typing import Any

import flax.linen as nn
import jax
import numpy as np
from jax.interpreters.partial_eval import dce_jaxpr

from jaxenv.core.specs import Categorical, PyTree, Spec
from jaxenv.training.networks.contract import ForUnits, NetworkInput, NetworkOutput, Normal


def check_network(module: nn.Module, inputs: NetworkInput) -> None:
    """Raise a ValueError that names the cause, unless `module` keeps the contract on such inputs."""
    try:
        _check(module, inputs)
    except _BreachError as breach:
        raise ValueError(f"The network {type(module).__name__} {breach}") from breach.__cause__


class _BreachError(Exception):
    """Its text follows the network's name."""


def _check(module: nn.Module, inputs: NetworkInput) -> None:
    try:
        output, variables = jax.eval_shape(module.init_with_output, jax.random.key(0), inputs)
        program = jax.make_jaxpr(module.apply)(variables, inputs) if set(variables) == {"params"} else None
    except Exception as error:  # the user's code may raise anything
        cause = " ".join(f"{type(error).__name__}: {error}".split())
        raise _BreachError(
            f"cannot be called with a NetworkInput whose obs is {_described(inputs.obs)}. {cause}"
        ) from error
    if program is None:
        raise _BreachError(
            f'must keep its weights in the collection "params" alone, and has {sorted(variables)}. '
            "In place of BatchNorm, use LayerNorm or GroupNorm."
        )
    if not isinstance(output, NetworkOutput):
        raise _BreachError(f"must return a NetworkOutput(action, value, memory), not {_described(output)}")
    _check_action(inputs, output.action)
    allowed = [(inputs.num_values,), ()] if inputs.num_values == 1 else [(inputs.num_values,)]
    if getattr(output.value, "shape", None) not in allowed:
        raise _BreachError(
            f"must give a value of shape {allowed[0]}, for its num_values, not {_described(output.value)}"
        )
    if _shapes(output.memory) != _shapes(inputs.memory):
        raise _BreachError(
            f"must return a memory like its initial_memory(), which is {_described(inputs.memory)}, "
            f"not {_described(output.memory)}"
        )
    if inputs.global_obs is not None and _acts_on_global_obs(program.jaxpr, variables, inputs, output):
        raise _BreachError("lets global_obs reach its action or its memory. Only the value may depend on it.")


def _check_action(inputs: NetworkInput, action: PyTree) -> None:
    structure: Any = jax.tree.structure(inputs.action_spec)
    try:
        outputs = structure.flatten_up_to(action)
    except (ValueError, TypeError):
        raise _BreachError(
            f"must give an action with the structure of {inputs.action_spec}, not {_described(action)}"
        ) from None
    specs = jax.tree.leaves_with_path(inputs.action_spec)
    for (path, spec), cells, output in zip(
        specs, structure.flatten_up_to(inputs.cells), outputs, strict=True
    ):
        if problem := _problem_of_leaf(spec, cells, output):
            name = f"action{jax.tree_util.keystr(path)}"
            raise _BreachError(f"must give for {name} {problem}, not {_described(output)}")


def _problem_of_leaf(spec: Spec, cells: Any, output: Any) -> str | None:
    """What is needed, if `output` is not that."""
    if not isinstance(spec, Categorical):
        fits = isinstance(output, Normal) and output.mean.shape == spec.shape
        if fits and _broadcasts(np.shape(output.log_std), spec.shape):
            return None
        return f"a Normal(mean, log_std) of shape {spec.shape}"
    if isinstance(output, ForUnits):
        shape = (len(cells), spec.mask_shape[-1])
        return None if output.logits.shape == shape else f"ForUnits of shape {shape}"
    return None if getattr(output, "shape", None) == spec.mask_shape else f"logits of shape {spec.mask_shape}"


def _broadcasts(shape: tuple[int, ...], target: tuple[int, ...]) -> bool:
    pairs = zip(reversed(shape), reversed(target), strict=False)
    return len(shape) <= len(target) and all(size in (1, wanted) for size, wanted in pairs)


def _acts_on_global_obs(program: Any, variables: PyTree, inputs: NetworkInput, output: NetworkOutput) -> bool:
    """A policy that did could not play, because only training has the global observation."""

    def flags(tree: PyTree, flag: bool) -> PyTree:
        return jax.tree.map(lambda _: flag, tree)

    in_play = flags(output, True)._replace(value=False)
    is_global = (
        flags(variables, False),
        flags(inputs, False).replace(global_obs=flags(inputs.global_obs, True)),
    )
    _, is_read = dce_jaxpr(program, jax.tree.leaves(in_play))
    return any(read and flag for read, flag in zip(is_read, jax.tree.leaves(is_global), strict=True))


def _shapes(tree: PyTree) -> Any:
    return jax.tree.structure(tree), [leaf.shape for leaf in jax.tree.leaves(tree)]


def _described(tree: PyTree) -> str:
    return str(jax.tree.map(lambda leaf: f"{leaf.dtype}{list(leaf.shape)}", tree)).replace("'", "")
