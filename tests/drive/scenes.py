"""Small scenes with known outcomes, and the two kinds of scene file."""

import dataclasses
import struct
from functools import partial

import jax
import numpy as np

import jaxenv
from jaxenv.games.drive import LIGHT, OBJECT, LightState, ObjectType, RoadType, Scene
from tests.helpers import KEY

COAST, LEFT = 45, 51  # classic actions
FAR = (500, 0)  # a goal that is never reached


def line(start, end, points=2):
    return np.linspace(start, end, points)


# Along x, with edges 6 m to each side.
STREET = [
    (RoadType.LANE, line((-20, 0), (100, 0), 13)),
    (RoadType.EDGE, line((-20, -6), (100, -6), 13)),
    (RoadType.EDGE, line((-20, 6), (100, 6), 13)),
]


def car(x, y=0, heading=0.0, speed=0.0, goal=FAR, kind=ObjectType.VEHICLE, valid=slice(None), **fields):
    """Its log goes straight on. It is 5 m by 2 m, which the original's physics shrinks to 3.5 by 1.4."""
    record, velocity = np.zeros((), OBJECT), speed * np.array([np.cos(heading), np.sin(heading)])
    record["type"], record["length"], record["width"], record["goal"] = kind, 5, 2, goal
    record["position"] = (x, y) + 0.1 * np.arange(91)[:, None] * velocity
    record["z"], record["height"] = 0.5, 1.5
    record["velocity"], record["heading"], record["valid"][valid] = velocity, heading, True
    for name in ("position", "velocity", "heading"):
        record[name][~record["valid"]] = -10_000
    for name, value in fields.items():
        record[name] = value
    return record


def parked(x, y=0, **fields):
    return car(x, y, goal=(x, y), **fields)


def scene(*objects, roads=STREET, sdc=-1, **others):
    """It counts as centred, so it keeps its coordinates."""
    return dataclasses.replace(
        Scene.build(np.array(objects), roads, sdc, **others), centre=np.zeros(2, np.float32)
    )


def small(**options):
    """Few slots and rows, and a pool of one whose shapes fit any scene here, so tests share their code."""
    return jaxenv.make(
        "drive", **{"scenes": "blank:60,1700,40,8,91,2", "max_objects": 4, "road_rows": 16, **options}
    )


def with_original_physics(**options):
    return small(**{"physics": "original", **options})


def params_with(env, one_scene, **numbers):
    level = env.object_selection.level(one_scene, env.scene_set.capacity, env.scene_set.log_capacity)
    return env.params.replace(levels=jaxenv.LevelPool.of([level]), **numbers)


@partial(jax.jit, static_argnums=0)
def _play(env, actions, params):
    def step(state, action):
        state, ts = env.step(KEY, state, action, params=params)
        return state, (state, ts)

    first = env.reset(KEY, params=params)
    rest = jax.lax.scan(step, first[0], actions)[1]
    return jax.tree.map(lambda one, others: jax.numpy.concatenate([one[None], others]), first, rest)


def play_actions(env, actions, params):
    """States and TimeSteps as NumPy arrays, where entry 0 is the reset and entry `t` follows step `t`."""
    return jax.device_get(_play(env, actions, params))


def play(env, one_scene, action=None, **numbers):
    """Forty steps of one action for all, or of one for each player."""
    spec = env.action_spec
    actions = np.broadcast_to(
        spec.noop if action is None else action, (40, *spec.full_shape(env.num_players))
    )
    return play_actions(
        env, actions.astype(spec.dtype), params_with(env, one_scene, **{"max_steps": 40, **numbers})
    )


def assert_scenes_equal(first, second):
    for name, value in vars(first).items():
        np.testing.assert_array_equal(value, getattr(second, name), err_msg=name)


def as_json(source):
    """As GPUDrive's exporter writes it."""

    def point(pair):
        return {"x": float(pair[0]), "y": float(pair[1]), "z": 0.5}

    kinds = [("lane", 2), ("road_line", 6), ("road_edge", 15), ("crosswalk", 18)]
    return {
        "name": "example",
        "metadata": {
            "sdc_track_index": source.sdc,
            "tracks_to_predict": [{"track_index": each} for each in source.tracks_to_predict],
        },
        "tl_states": {},
        "objects": [
            {
                "type": ObjectType(record["type"]).name.lower(),
                "goalPosition": point(record["goal"]),
                "mark_as_expert": bool(record["expert"]),
                "height": 1.5,
                **{name: list(map(point, record[name])) for name in ("position", "velocity")},
                **{name: record[name].tolist() for name in ("id", "heading", "valid", "length", "width")},
            }
            for record in source.objects
        ],
        "roads": [
            {
                "type": kinds[kind][0],
                "map_element_id": kinds[kind][1],
                "id": 7,
                "geometry": list(map(point, points)),
            }
            for kind, points in polylines_of(source)
        ],
    }


def as_bin(source, older=False):
    """As PufferDrive's converter writes it, or as it did before its release 2.0."""

    def head(kind, identifier, count):
        return struct.pack("<2i", kind, count) if older else struct.pack("<4i", 0, kind, identifier, count)

    to_predict = source.tracks_to_predict
    parts = [] if older else [np.array([source.sdc, len(to_predict), *to_predict], "<i4").tobytes()]
    parts.append(struct.pack("<2i", len(source.objects), len(source.roads)))
    for record in source.objects:
        columns = [
            *record["position"].T,
            record["z"],
            *record["velocity"].T,
            0 * record["z"],
            record["heading"],
        ]
        tail = struct.pack(
            "<6fi", record["width"], record["length"], 1.5, *record["goal"], 0, int(record["expert"])
        )
        parts += [head(record["type"], record["id"], source.samples), np.array(columns, "<f4").tobytes()]
        parts += [record["valid"].astype("<i4").tobytes(), tail]
    for kind, points in polylines_of(source):
        parts += [
            head(4 + kind, 7, len(points)),
            np.array([*points.T, 0 * points[:, 0]], "<f4").tobytes(),
            bytes(28),
        ]
    return b"".join(parts)


def polylines_of(source):
    return zip(
        source.roads["type"], np.split(source.points, source.roads["num_points"].cumsum()[:-1]), strict=True
    )


def light(x, y=0, heading=0.0, state=LightState.STOP, lane_id=0):
    record = np.zeros((), LIGHT)
    record["lane_id"], record["position"], record["heading"], record["state"] = (
        lane_id,
        (x, y),
        heading,
        state,
    )
    return record


def steps_with(flags):
    return np.flatnonzero(flags).tolist()


def final_metrics(ts, player=0):
    return {name: values[:, player].sum() for name, values in ts.info["metrics"].items()}
