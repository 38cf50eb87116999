"""A `Scenario` of the Waymo Open Motion Dataset as a Scene."""

import dataclasses
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError

from jaxenv.games.drive.config.constants import MAX_ROAD_POINTS, MAX_ROADS, NOWHERE
from jaxenv.games.drive.config.vocabulary import ObjectType, RoadType
from jaxenv.games.drive.levels.light_logs import LightReading, light_records
from jaxenv.games.drive.levels.polylines import thinned
from jaxenv.games.drive.levels.records import as_float32, blank_objects, require_at_most
from jaxenv.games.drive.levels.scene import Scene
from jaxenv.games.drive.levels.waymo.experts import find_experts
from jaxenv.games.drive.levels.waymo.messages import message_class

_ROAD_TYPES = {
    "lane": RoadType.LANE,
    "road_line": RoadType.LINE,
    "road_edge": RoadType.EDGE,
    **dict.fromkeys(("stop_sign", "crosswalk", "speed_bump", "driveway"), RoadType.FEATURE),
}


class OtherFormError(ValueError):
    """A record is in Waymo's other form, as then all of its file are."""


def parse_scenario(content: bytes) -> Scene:
    """The scene in a record's bytes. A ValueError says what is wrong with bad ones."""
    scenario = _parsed("Scenario", content)
    if not (scenario and scenario.tracks):
        example = _parsed("Example", content)
        if example and example.features.feature:
            raise OtherFormError(
                "it is a tf.Example, which cannot be read. Download the data set's folder `scenario` in "
                "place of `tf_example`."
            )
        raise ValueError("it is not a Waymo Scenario with tracks")

    objects = blank_objects(len(scenario.tracks), max(len(track.states) for track in scenario.tracks))
    for record, track in zip(objects, scenario.tracks, strict=True):
        _fill(record, track, scenario.current_time_index)
    require_at_most(len(scenario.map_features), MAX_ROADS, "roads")
    features = [
        (feature.id, kind, getattr(feature, name).points)
        for feature in scenario.map_features
        for name, kind in _ROAD_TYPES.items()
        if feature.HasField(name)
    ]
    require_at_most(sum(len(points) for *_, points in features), MAX_ROAD_POINTS, "road points")
    roads, lanes = [], {}
    for identifier, kind, points in features:
        polyline = [(point.x, point.y) for point in points]
        roads.append((kind, polyline if kind == RoadType.FEATURE else thinned(polyline)))
        if kind == RoadType.LANE:
            lanes[identifier] = polyline
    readings = [
        LightReading(light.lane, sample, light.state, light.stop_point.x, light.stop_point.y)
        for sample, lights in enumerate(scenario.dynamic_map_states)
        for light in lights.lane_states
    ]
    scene = Scene.build(
        objects,
        roads,
        scenario.sdc_track_index if scenario.HasField("sdc_track_index") else -1,
        scenario_id=scenario.scenario_id.decode(errors="replace"),
        tracks_to_predict=[each.track_index for each in scenario.tracks_to_predict],
        lights=light_records(readings, lanes, objects["valid"].shape[1]),
    )
    objects["expert"] = find_experts(scene)
    return dataclasses.replace(scene, objects=objects)


def _parsed(name: str, content: bytes) -> Any:
    """The message, or None if the bytes are not one."""
    try:
        return message_class(name).FromString(content)
    except DecodeError:
        return None


def _fill(record: np.void, track: Any, present: int) -> None:
    """Its size, which is measured anew in each sample, is the one nearest to the `present` sample."""
    record["id"] = track.id
    record["type"] = track.object_type if track.object_type in tuple(ObjectType) else ObjectType.OTHER
    for name in ("position", "z", "velocity", "heading"):
        record[name] = NOWHERE  # as GPUDrive marks an invalid sample
    states = {sample: state for sample, state in enumerate(track.states) if state.valid}
    if not states:
        return
    valid = list(states)
    record["valid"][valid] = True
    record["position"][valid] = as_float32([(each.center_x, each.center_y) for each in states.values()])
    record["z"][valid] = as_float32([each.center_z for each in states.values()])
    record["velocity"][valid] = [(each.velocity_x, each.velocity_y) for each in states.values()]
    record["heading"][valid] = [each.heading for each in states.values()]
    record["goal"] = record["position"][valid[-1]]
    measured = states[min(valid, key=lambda sample: abs(sample - present))]
    record["length"], record["width"], record["height"] = measured.length, measured.width, measured.height
