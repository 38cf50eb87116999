"""Scenes as Waymo stores them."""

import struct

from jaxenv.games.drive import RoadType
from jaxenv.games.drive.levels.waymo.messages import message_class
from jaxenv.games.drive.levels.waymo.tfrecord import checksum
from tests.drive.scenes import polylines_of

FEATURES = {
    RoadType.LANE: "lane",
    RoadType.LINE: "road_line",
    RoadType.EDGE: "road_edge",
    RoadType.FEATURE: "crosswalk",
}


def as_tfrecord(*contents):
    lengths = [struct.pack("<Q", len(content)) for content in contents]
    parts = (part for pair in zip(lengths, contents, strict=True) for part in pair)
    return b"".join(part + struct.pack("<I", checksum(part)) for part in parts)


def as_scenario(source):
    """A road's id is its index."""
    scenario = message_class("Scenario")(
        scenario_id=source.scenario_id.encode(), sdc_track_index=source.sdc, current_time_index=10
    )
    for index in source.tracks_to_predict:
        scenario.tracks_to_predict.add(track_index=index)
    for record in source.objects:
        track = scenario.tracks.add(id=record["id"], object_type=record["type"])
        size = {name: record[name] for name in ("length", "width", "height")}
        columns = (record[name].tolist() for name in ("position", "z", "velocity", "heading", "valid"))
        for (x, y), z, (vx, vy), heading, valid in zip(*columns, strict=True):
            place = {"center_x": x, "center_y": y, "center_z": z, "heading": heading}
            track.states.add(**(place | size if valid else {}), velocity_x=vx, velocity_y=vy, valid=valid)
    for identifier, (kind, points) in enumerate(polylines_of(source)):
        feature = getattr(scenario.map_features.add(id=identifier), FEATURES[kind])
        for x, y in points.tolist():
            feature.points.add(x=x, y=y)
    for sample in range(source.samples):
        states = scenario.dynamic_map_states.add().lane_states
        for light in source.lights:
            stop_point = dict(zip("xy", light["position"].tolist(), strict=True))
            states.add(lane=light["lane_id"], state=light["state"][sample], stop_point=stop_point)
    return scenario.SerializeToString()
