"""The fields of Waymo's protocol buffers that are read or written here. A parser skips all others."""

from functools import cache
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

_PACKAGE = "jaxenv.waymo"

# Each field's number and type. A type in a list is repeated, and an enum is taken as its integer.
_MESSAGES: dict[str, dict[str, tuple[int, str | list[str]]]] = {
    "Scenario": {
        "tracks": (2, ["Track"]),
        "scenario_id": (5, "bytes"),
        "sdc_track_index": (6, "int32"),
        "dynamic_map_states": (7, ["DynamicMapState"]),
        "map_features": (8, ["MapFeature"]),
        "current_time_index": (10, "int32"),
        "tracks_to_predict": (11, ["RequiredPrediction"]),
    },
    "Track": {"id": (1, "int32"), "object_type": (2, "int32"), "states": (3, ["ObjectState"])},
    "ObjectState": {
        "center_x": (2, "double"),
        "center_y": (3, "double"),
        "center_z": (4, "double"),
        "length": (5, "float"),
        "width": (6, "float"),
        "height": (7, "float"),
        "heading": (8, "float"),
        "velocity_x": (9, "float"),
        "velocity_y": (10, "float"),
        "valid": (11, "bool"),
    },
    "RequiredPrediction": {"track_index": (1, "int32")},
    "DynamicMapState": {"lane_states": (1, ["LaneState"])},
    "LaneState": {"lane": (1, "int64"), "state": (2, "int32"), "stop_point": (3, "MapPoint")},
    "MapFeature": {
        "id": (1, "int64"),
        "lane": (3, "Lane"),
        "road_line": (4, "Marking"),
        "road_edge": (5, "Marking"),
        "stop_sign": (7, "StopSign"),
        "crosswalk": (8, "Area"),
        "speed_bump": (9, "Area"),
        "driveway": (10, "Area"),
    },
    "Lane": {"points": (8, ["MapPoint"])},
    "Marking": {"points": (2, ["MapPoint"])},
    "StopSign": {"points": (2, ["MapPoint"])},
    "Area": {"points": (1, ["MapPoint"])},
    "MapPoint": {"x": (1, "double"), "y": (2, "double")},
    # TensorFlow's, only as far as it takes to recognise one.
    "Example": {"features": (1, "Features")},
    "Features": {"feature": (1, ["bytes"])},
    "Submission": {
        "scenario_rollouts": (1, ["ScenarioRollouts"]),
        "submission_type": (2, "int32"),
        "uses_lidar_data": (9, "bool"),
        "uses_camera_data": (10, "bool"),
    },
    "ScenarioRollouts": {"scenario_id": (1, "string"), "joint_scenes": (2, ["JointScene"])},
    "JointScene": {"simulated_trajectories": (1, ["SimulatedTrajectory"])},
    "SimulatedTrajectory": {
        "center_x": (2, ["float"]),
        "center_y": (3, ["float"]),
        "center_z": (4, ["float"]),
        "heading": (5, ["float"]),
        "object_id": (6, "int32"),
    },
}


def message_class(name: str) -> Any:
    """The class of one of the messages above."""
    return message_factory.GetMessageClass(_pool().FindMessageTypeByName(f"{_PACKAGE}.{name}"))


@cache
def _pool() -> Any:
    """A pool of our own, so that Waymo's package can be imported beside this one."""
    kinds = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="jaxenv_waymo.proto", package=_PACKAGE)
    for message_name, fields in _MESSAGES.items():
        message = file.message_type.add(name=message_name)
        for name, (number, declared) in fields.items():
            is_repeated = isinstance(declared, list)
            kind = declared[0] if isinstance(declared, list) else declared
            label = kinds.LABEL_REPEATED if is_repeated else kinds.LABEL_OPTIONAL
            field = message.field.add(name=name, number=number, label=label)
            if kind in _MESSAGES:
                field.type, field.type_name = kinds.TYPE_MESSAGE, f".{_PACKAGE}.{kind}"
            else:
                field.type = getattr(kinds, f"TYPE_{kind.upper()}")
            if declared == ["float"]:
                field.options.packed = True
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return pool
