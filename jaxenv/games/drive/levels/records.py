"""The NumPy records of a scene. Logs have a sample every 0.1 s, and usually 91 of them."""

import numpy as np
from numpy.typing import ArrayLike

from jaxenv.games.drive.config.constants import MAX_LOGGED, MAX_OBJECTS, MAX_SAMPLES, SAMPLES


def object_dtype(samples: int) -> np.dtype:
    """`OBJECT`, for logs with so many samples."""
    return np.dtype(
        [
            ("type", "<i4"),  # an ObjectType
            ("id", "<i4"),
            ("position", "<f4", (samples, 2)),  # of the box's centre
            ("velocity", "<f4", (samples, 2)),
            ("heading", "<f4", (samples,)),
            ("valid", "?", (samples,)),
            ("length", "<f4"),
            ("width", "<f4"),
            ("goal", "<f4", (2,)),
            ("expert", "?"),  # only the control modes "wosac" and "sdc" take it over
            (
                "z",
                "<f4",
                (samples,),
            ),  # of the box's centre. The game is flat, so this and the next are only kept.
            ("height", "<f4"),
        ]
    )


def light_dtype(samples: int) -> np.dtype:
    """`LIGHT`, for logs with so many samples."""
    return np.dtype(
        [
            ("lane_id", "<i8"),
            ("position", "<f4", (2,)),  # the middle of its stop line
            ("heading", "<f4"),  # of the traffic that it stops
            ("state", "i1", (samples,)),  # a LightState
        ]
    )


OBJECT = object_dtype(SAMPLES)
"""The record of one logged object, in metres, seconds and radians. Tracks have 91 samples, 0.1 s apart."""

LIGHT = light_dtype(SAMPLES)
"""The record of one lane's traffic light, with 91 samples."""

FLAT_FIELDS = [name for name in OBJECT.names or () if name not in ("z", "height")]
"""Those that the game reads, which are all that prepared scenes in format 1 have."""

ROAD = np.dtype([("type", "<i4"), ("num_points", "<i4")])  # a RoadType, and its share of `points`


def blank_objects(count: int, samples: int) -> np.ndarray:
    """Zeros for a file's objects, whose logs are padded to at least 91 samples."""
    require_room_for_logs(count, samples)
    return np.zeros(count, object_dtype(max(samples, SAMPLES)))


def require_room_for_logs(count: int, samples: int) -> None:
    """Raise if so many objects, with logs so long, pass a limit."""
    require_at_most(count, MAX_OBJECTS, "objects")
    require_at_most(samples, MAX_SAMPLES, "samples in a log")
    require_at_most(count * samples, MAX_LOGGED, "samples in all logs together")


def require_at_most(count: int, limit: int, what: str) -> None:
    """Raise if a scene has more than `limit` of `what`."""
    if count > limit:
        raise ValueError(f"it has {count:,} {what}, and the limit is {limit:,}")


def recast(records: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """The records in a type with more or fewer samples or fields. What is new is zero."""
    result = np.zeros(len(records), dtype)
    for name in set(dtype.names or ()) & set(records.dtype.names or ()):
        common = tuple(map(slice, np.minimum(result[name].shape, records[name].shape)))
        result[name][common] = records[name][common]
    return result


def as_float32(values: ArrayLike) -> np.ndarray:
    """The values as float32. What does not fit becomes infinite, and a scene's checks then refuse it."""
    with np.errstate(over="ignore"):
        return np.asarray(values, np.float32)
