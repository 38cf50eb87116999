"""Saving and loading replays.

Format 1 holds what the game was given: its options, a level, the parameters, a key and the actions. Format 2
adds every state. Arrays are named by their fields, so that a later game takes from a file what it still has.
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
from jaxenv.kit.outputs import replacing
from jaxenv.viewer.archive import REPLAY, read_archive, write_archive
from jaxenv.viewer.replay import Recording, Replay
from jaxenv.viewer.simulation import action_shapes
from jaxenv.viewer.stored_inputs import StoredInputs
from jaxenv.viewer.tracks import Track, named_leaves

MAX_STEPS = 10**6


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


def save_replay(replay: Replay, path: str | os.PathLike[str]) -> None:
    if replay.steps > MAX_STEPS:
        raise ValueError(f"{replay} is too large to save: the limit is {MAX_STEPS:,} steps")
    with replacing(path, REPLAY) as file:
        recording = replay._recording_to_save()
        header = {
            "game": registry.name_of(replay.env),
            "game_version": recording.game_version,
            "options": replay.env.portable_options(),
            "players": replay.players,
            "steps": replay.steps,
            "has_inner_actions": replay.has_inner_actions,
            "tracks": {
                name: {"dtype": track.dtype.name, "shape": track.shape}
                for name, track in recording.tracks.items()
            },
        }
        write_archive(file, header, _arrays_of(replay, recording))


def load_replay(path: str | os.PathLike[str]) -> Replay:
    """The replay in a file. A bad file raises a ValueError that names it and the cause."""
    try:
        fields, arrays = read_archive(user_path(path))
        return _replay(_checked_header(fields), arrays)
    except OSError as error:
        raise ValueError(f"{path}: cannot read the replay: {error.strerror or error}") from None
    except (ValueError, TypeError, RecursionError) as error:
        raise ValueError(f"{path}: {error}") from None


def _arrays_of(replay: Replay, recording: Recording) -> dict[str, np.ndarray]:
    arrays = {"key": replay.key, "returns": replay.returns, **named_leaves("params", replay.params)}
    names = named_leaves("action", action_shapes(replay.env, replay.has_inner_actions))
    for name, leaf in zip(names, replay.actions, strict=True):
        arrays[f"{name}/gaps"] = np.diff(leaf.places, prepend=0).astype(np.int64)
        arrays[f"{name}/values"] = leaf.value
    for name, track in recording.tracks.items():
        arrays[name] = np.frombuffer(track.compressed, np.uint8)
    return {name: np.asarray(array) for name, array in arrays.items()}


def _checked_header(fields: dict[str, Any]) -> _Header:
    try:
        return _Header.model_validate(fields)
    except pydantic.ValidationError as error:
        raise ValueError(f"the replay is damaged: {first_problem(error, 'its header')}") from None


def _replay(header: _Header, arrays: Mapping[str, np.ndarray]) -> Replay:
    env = registry.make_from_plain(header.game, header.options)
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
        compressed = stored.exactly(name, (np.size(arrays.get(name, ())),), np.uint8)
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
    )
