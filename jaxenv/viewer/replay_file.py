"""Reading the files that `Replay.save` writes.

Format 1 holds what the game was given: its options, a level, the parameters, a key and the actions. Format 2
adds every state, and may have commentary. Arrays are named by their fields, so that a later game takes from a
file what it still has.
"""

import os
from collections.abc import Mapping
from typing import Annotated, Any

import jax.numpy as jnp
import numpy as np
import pydantic

from jaxenv.core import registry
from jaxenv.core.inner_actions import HasInnerActions
from jaxenv.kit import first_problem, user_path
from jaxenv.viewer.archive import MAX_STEPS, read_archive
from jaxenv.viewer.commentary import Commentary
from jaxenv.viewer.replay import Recording, Replay
from jaxenv.viewer.stored_inputs import StoredInputs
from jaxenv.viewer.tracks import Track


class _TrackForm(pydantic.BaseModel):
    dtype: Annotated[str, pydantic.Field(pattern=r"^(bool|(u?int|b?float|complex)\d+)$")]
    shape: tuple[int, ...]


class _Header(pydantic.BaseModel):
    format_version: int
    game: str
    game_version: Any
    options: dict[str, Any]
    players: list[Any]
    steps: Annotated[int, pydantic.Field(ge=1, le=MAX_STEPS)]
    has_inner_actions: bool
    tracks: dict[str, _TrackForm] = {}


def load_replay(path: str | os.PathLike[str]) -> Replay:
    """The replay in the file at `path`. A bad file raises a ValueError that names it and the cause."""
    try:
        fields, arrays = read_archive(user_path(path))
        return _replay(_checked_header(fields), arrays)
    except OSError as error:
        raise ValueError(f"{path}: cannot read the replay: {error.strerror or error}") from None
    except (ValueError, TypeError, RecursionError) as error:
        raise ValueError(f"{path}: {error}") from None


def _checked_header(fields: dict[str, Any]) -> _Header:
    try:
        return _Header.model_validate(fields)
    except pydantic.ValidationError as error:
        raise ValueError(f"the replay is damaged: {first_problem(error, 'its header')}") from None


def _replay(header: _Header, arrays: Mapping[str, np.ndarray]) -> Replay:
    options = registry.upgraded_options(header.game, header.game_version, header.options)
    env = registry.make_from_plain(header.game, options)
    if options != header.options:  # with these, today's game is the recorded one
        header = header.model_copy(update={"game_version": env.version})
    # The level is in the file, so options that name a data set must not have it built.
    env = registry.make_from_plain(header.game, env.portable_options())
    if len(header.players) != env.num_players:
        named = len(header.players)
        raise ValueError(f"the replay is damaged: it names {named} players, not {env.num_players}")
    if header.has_inner_actions and not isinstance(env, HasInnerActions):
        raise ValueError(f"the replay is damaged: {header.game} has no inner actions")

    # Format 2's checksums have shown that no array is lost. Format 1 has only the game's version to go by.
    game_may_differ = header.format_version > 1 or header.game_version != env.version
    stored = StoredInputs(env, arrays, game_may_differ)
    params, unread_params = stored.params()
    tracks = {}
    for name, form in header.tracks.items():
        num_bytes = np.size(arrays.get(name, ()))
        compressed = stored.exactly(name, (num_bytes,), np.uint8)
        tracks[name] = Track(jnp.dtype(form.dtype), form.shape, compressed.tobytes())
    return Replay(
        env=env,
        params=params,
        key=stored.exactly("key", (2,), np.uint32),
        players=tuple(map(str, header.players)),
        steps=header.steps,
        returns=stored.exactly("returns", (env.num_players,), np.float32),
        has_inner_actions=header.has_inner_actions,
        actions=stored.actions(header.has_inner_actions, header.steps),
        recording=Recording(header.game_version, tracks, unread_params),
        commentary=Commentary.of_arrays(arrays, (header.steps, env.num_players)),
        tick_keys=stored.exactly("tick_keys", (header.steps, 2), np.uint32)
        if "tick_keys" in arrays
        else None,
    )
