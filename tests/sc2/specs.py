"""A PySC2 environment's specs and first observation as plain values, whichever library it is from."""

import numpy as np


def _entry(value):
    if callable(value):
        return {"type": "function"}
    if isinstance(value, str):
        return {"type": "str", "value": value}
    described = {"type": type(value).__name__, "shape": list(value.shape), "dtype": str(value.dtype)}
    return {**described, "value": np.asarray(value).tolist(), "sum": int(value.sum())}


def _actions(spec):
    return {
        "types": [{"id": each.id, "name": each.name, "sizes": list(each.sizes)} for each in spec.types],
        "functions": [[int(each.id), each.name, [arg.name for arg in each.args]] for each in spec.functions],
    }


def described(env):
    return {
        "observation_spec": [
            {key: list(shape) for key, shape in spec.items()} for spec in env.observation_spec()
        ],
        "action_spec": [_actions(spec) for spec in env.action_spec()],
        "mock_reset_observation": [
            {key: _entry(value) for key, value in step.observation.items()} for step in env.reset()
        ],
    }
