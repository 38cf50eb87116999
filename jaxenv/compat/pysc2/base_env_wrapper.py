"""The base of wrappers round an environment."""

from typing import Any, Self


class BaseEnvWrapper:
    """Passes every call on to `env`, which a subclass finds as `_env`."""

    def __init__(self, env: Any) -> None:
        self._env = env

    def reset(self, *args: Any, **kwargs: Any) -> Any:
        """The wrapped environment's."""
        return self._env.reset(*args, **kwargs)

    def step(self, *args: Any, **kwargs: Any) -> Any:
        """The wrapped environment's."""
        return self._env.step(*args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):  # a copy is asked before it has `_env`
            raise AttributeError(name)
        return getattr(self._env, name)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
