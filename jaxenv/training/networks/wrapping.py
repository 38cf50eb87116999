"""Putting a config's wrappers round a game, and its normalisers round a batch."""

from collections.abc import Sequence
from typing import Any

from jaxenv.core.batch import Batch
from jaxenv.core.environment import Environment
from jaxenv.core.named import call_with_options
from jaxenv.training.config import SkipConfig, WrapperConfig
from jaxenv.wrappers.base import Wrapper, wrappers_of
from jaxenv.wrappers.batch_wrapper import BatchWrapper
from jaxenv.wrappers.following import rewrapped
from jaxenv.wrappers.level_catalog import OnlyLevels
from jaxenv.wrappers.normalizers import NormalizeObservation
from jaxenv.wrappers.opponents import Opponents
from jaxenv.wrappers.registry import NORMALIZERS, WRAPPERS
from jaxenv.wrappers.skip import FrameSkip, SkipToDecision


def with_skip(env: Environment, skip: SkipConfig, discount: float | None = None) -> Environment:
    """`env` at the pace of a config's `[skip]`."""
    if skip.mode == "decision":
        return SkipToDecision(env, skip.max_ticks, discount=discount, skip_forced=True)
    return FrameSkip(env, skip.max_ticks, discount=discount) if skip.mode == "frames" else env


def pace_of(env: Environment) -> SkipConfig:
    """The inverse of `with_skip`. Only Opponents may lie outside the skip."""
    wrappers = [each for each in wrappers_of(env) if not isinstance(each, Opponents)]
    if any(isinstance(each, FrameSkip) for each in wrappers[1:]):
        raise ValueError("A policy can keep the pace of a skip only if that lies outside its other wrappers")
    if not (wrappers and isinstance(wrappers[0], FrameSkip)):
        return SkipConfig()
    is_to_decision = isinstance(wrappers[0], SkipToDecision)
    return SkipConfig(mode="decision" if is_to_decision else "frames", max_ticks=wrappers[0].max_ticks)


def with_wrappers(env: Environment, configs: Sequence[WrapperConfig]) -> Environment:
    """`env` inside those of a config's wrappers that are not normalisers."""
    for config in configs:
        if config.name not in NORMALIZERS:
            env = _built(config, env)
            if not isinstance(env, Wrapper):
                raise TypeError(f"The wrapper {config.name!r} must give a jaxenv.Wrapper, not {env!r:.80}")
    return env


def with_normalizers(batch: Batch, configs: Sequence[WrapperConfig]) -> Batch | BatchWrapper:
    """`batch` inside a config's normalisers."""
    names = [config.name for config in configs]
    normalizers = [config for config in configs if config.name in NORMALIZERS]
    if len({config.name for config in normalizers}) < len(normalizers):
        raise ValueError(f"wrappers has a normaliser twice: {names}")
    if normalizers and list(configs[-len(normalizers) :]) != normalizers:
        raise ValueError(
            f"Normalisers wrap the whole batch, so they come last in wrappers, unlike in {names}"
        )
    wrapped: Any = batch
    for config in normalizers:
        if config.options.get("frozen"):
            raise ValueError(f"The wrapper {config.name!r} cannot be frozen while a run trains")
        wrapped = _built(config, wrapped)
    return wrapped


def observation_clip(batch: Batch | BatchWrapper) -> float | None:
    """The `clip` of a batch's NormalizeObservation, or None if it has none."""
    while isinstance(batch, BatchWrapper) and not isinstance(batch, NormalizeObservation):
        batch = batch.batch
    return batch.clip if isinstance(batch, NormalizeObservation) else None


def policy_wrappers(env: Environment) -> list[Wrapper]:
    """The wrappers of `env` that a policy takes with it: not those for opponents, pace or levels."""
    return [each for each in wrappers_of(env) if not isinstance(each, Opponents | FrameSkip | OnlyLevels)]


def as_policy_plays(env: Environment) -> Environment:
    """The game of `env` inside its `policy_wrappers` alone."""
    return rewrapped(env.unwrapped, policy_wrappers(env))


def require_no_pace_or_seating(env: Environment) -> None:
    """Raise if a config's game or wrappers do what a loaded policy could not follow."""
    for wrapper in wrappers_of(env):
        if isinstance(wrapper, FrameSkip | Opponents):
            table = "[skip]" if isinstance(wrapper, FrameSkip) else "[league]"
            raise ValueError(
                f"The config's game or its wrappers include {type(wrapper).__name__}. Use {table} for that."
            )


def _built(config: WrapperConfig, inner: Any) -> Any:
    return call_with_options(f"wrapper {config.name!r}", WRAPPERS.find(config.name), (inner,), config.options)
