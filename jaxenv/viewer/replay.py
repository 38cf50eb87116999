"""A recorded episode, and its playback."""

import os
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxenv.core import keys, registry
from jaxenv.core.environment import Environment
from jaxenv.core.specs import PyTree
from jaxenv.kit.outputs import replacing
from jaxenv.viewer import simulation
from jaxenv.viewer.archive import MAX_STEPS, REPLAY, write_archive
from jaxenv.viewer.commentary import Commentary
from jaxenv.viewer.drift import Drift, DriftWarning, drift_of_actions, drift_of_fields
from jaxenv.viewer.page import as_iframe
from jaxenv.viewer.simulation import Moment, Sparse
from jaxenv.viewer.tracks import Track, TrackWriter, fits, named_leaves, values_of


class Recording(NamedTuple):
    """What a replay keeps of the game as it was, which may since have changed."""

    game_version: object
    """The game's `version` then. It is whatever a file holds."""

    tracks: Mapping[str, Track]
    """Every state, by the names of `moment_leaves`. It is empty for a file in format 1."""

    unread_params: tuple[str, ...] = ()
    """The names of the file's params for which today's game had to supply others."""


@dataclass(frozen=True, eq=False, repr=False)
class Replay:
    """One episode. It holds every state, so it shows the same on any device and under other rules.

    It also holds what the game was given. From that, today's rules compute whatever the states lack.
    """

    env: Environment
    """The game, without wrappers."""

    params: Any
    """The game's params, whose levels are a pool of one, or None."""

    key: np.ndarray
    """`uint32[2]`; the raw key from which the start and every step draw."""

    players: tuple[str, ...]
    """The name of whoever played each seat."""

    steps: int
    """The episode's length in ticks."""

    returns: np.ndarray
    """`float32[player]`; the sum of each player's rewards."""

    has_inner_actions: bool
    """Whether the actions include the inner form that some bots use."""

    actions: tuple[Sparse, ...]
    """What the game was given, as one `Sparse` for each leaf of the action."""

    recording: Recording | None = None
    """The states, if they were kept."""

    commentary: Commentary = field(default_factory=lambda: Commentary({}, {}, {}))
    """The reward's parts, refused actions, and the critics' values. It is empty for a file in format 1."""

    tick_keys: np.ndarray | None = None
    """`uint32[step, 2]`; the raw key of each tick of a batch's slot, which does not derive from `key`."""

    def __repr__(self) -> str:
        return f"Replay({' against '.join(dict.fromkeys(self.players))}, {self.steps} steps)"

    def moments(self) -> Iterator[Moment]:
        """The start, and the position after each step. A replay that drifts ends with a `DriftWarning`."""
        yield from self._playback()
        if self.drift:
            warnings.warn(self.drift.message, DriftWarning, stacklevel=2)

    @cached_property
    def drift(self) -> Drift | None:
        """None if playback shows the recorded episode. A replay without states is played to find that out."""
        if self._recording.tracks:
            return drift_of_fields([*self._recording.unread_params, *self._replaced_fields])
        for _ in self._playback():
            pass
        return self.drift  # which the playback has set

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the replay to `path`, which is a new file or another replay. `load_replay` reads it."""
        if self.steps > MAX_STEPS:
            raise ValueError(f"{self} is too large to save: the limit is {MAX_STEPS:,} steps")
        with replacing(path, REPLAY) as file:
            recording = self._recording_to_save()
            write_archive(file, self._header(recording), self._arrays(recording))

    def _header(self, recording: Recording) -> dict[str, Any]:
        return {
            "game": registry.name_of(self.env),
            "game_version": recording.game_version,
            "options": self.env.portable_options(),
            "players": self.players,
            "steps": self.steps,
            "has_inner_actions": self.has_inner_actions,
            "tracks": {
                name: {"dtype": track.dtype.name, "shape": track.shape}
                for name, track in recording.tracks.items()
            },
        }

    def _arrays(self, recording: Recording) -> dict[str, np.ndarray]:
        arrays = {"key": self.key, "returns": self.returns, **named_leaves("params", self.params)}
        arrays |= self.commentary.as_arrays()
        if self.tick_keys is not None:
            arrays["tick_keys"] = self.tick_keys
        names = named_leaves("action", simulation.action_shapes(self.env, self.has_inner_actions))
        for name, leaf in zip(names, self.actions, strict=True):
            arrays[f"{name}/gaps"] = np.diff(leaf.places, prepend=0).astype(np.int64)  # which compress better
            arrays[f"{name}/values"] = leaf.value
        for name, track in recording.tracks.items():
            arrays[name] = np.frombuffer(track.compressed, np.uint8)
        return {name: np.asarray(array) for name, array in arrays.items()}

    def _recording_to_save(self) -> Recording:
        """A replay without states gains them, unless they are not those of the recorded episode."""
        if self._recording.tracks:
            return self._recording
        writer = TrackWriter()
        for moment in self._playback():
            writer.append(moment_leaves(moment))
        return self._recording if self.drift else self._recording._replace(tracks=writer.finish())

    def _repr_html_(self) -> str:
        return as_iframe(self)

    @property
    def _recording(self) -> Recording:
        return self.recording or Recording(self.env.version, {})

    @cached_property
    def _template(self) -> Moment:
        """The shapes of a moment in today's game. Nothing is compiled to find them."""
        state = jax.eval_shape(partial(simulation.begin, self.env), self.key, self.params)
        return Moment.at_start(state)

    @cached_property
    def _fitting_tracks(self) -> dict[str, Track]:
        tracks = self._recording.tracks
        leaves = moment_leaves(self._template)
        return {name: tracks[name] for name in leaves if name in tracks and fits(tracks[name], leaves[name])}

    @property
    def _is_complete(self) -> bool:
        """Whether every field of today's state is recorded."""
        return len(self._fitting_tracks) == len(jax.tree.leaves(self._template))

    @property
    def _replaced_fields(self) -> list[str]:
        """Recorded fields that today's state cannot take, if it has others that must be computed instead."""
        if self._is_complete:
            return []
        return sorted(self._recording.tracks.keys() - self._fitting_tracks.keys())

    def _playback(self) -> Iterator[Moment]:
        readers = {name: values_of(track) for name, track in self._fitting_tracks.items()}
        if self._is_complete:
            for _ in range(self.steps + 1):
                yield _with_next_values(self._template, readers)
            return

        # Each step starts from the recorded fields, so only the missing ones can drift.
        moment = Moment.at_start(simulation.begin(self.env, self.key, self.params))
        moment = _with_next_values(moment, readers)
        yield moment
        for step, action in enumerate(self.dense_actions()):
            state, feedback = simulation.advance(
                self.env, self._key_of(step), moment.state, action, self.params
            )
            moment = _with_next_values(moment.after(state, feedback), readers)
            yield moment
        if not self._recording.tracks:
            versions = (self._recording.game_version, self.env.version)
            # This fills the cache of `drift`, which would otherwise play the episode once more.
            vars(self)["drift"] = drift_of_actions(moment, self.steps, self.returns, *versions)

    def _key_of(self, step: int) -> jax.Array:
        if self.tick_keys is None:
            return simulation.key_at(self.key, step + 1)
        return keys.typed(self.tick_keys[step])

    def dense_actions(self) -> Iterator[PyTree]:
        """What the game was given on each step, with leaves `[player, ...]`."""
        shapes, structure = jax.tree.flatten(simulation.action_shapes(self.env, self.has_inner_actions))
        for step in range(self.steps):
            leaves = [leaf.at_step(step, shape) for leaf, shape in zip(self.actions, shapes, strict=True)]
            yield jax.tree.unflatten(structure, leaves)


def moment_leaves(moment: Moment) -> dict[str, Any]:
    """A moment's arrays, under names such as "moment.state.steps"."""
    return named_leaves("moment", moment)


def _with_next_values(moment: Moment, readers: Mapping[str, Iterator[np.ndarray]]) -> Moment:
    """`moment`, in which each field that has a reader takes that reader's next value."""
    leaves = [
        next(readers[name]).astype(leaf.dtype) if name in readers else leaf
        for name, leaf in moment_leaves(moment).items()
    ]
    filled: Moment = jax.tree.unflatten(jax.tree.structure(moment), leaves)
    return filled._replace(state=jax.device_put(filled.state))
