"""The game's measures, in metres, seconds and radians. Headings run anticlockwise from +x."""

from typing import Final

SAMPLES = 91  # of a log of Waymo's, and of every log in PufferDrive
SAMPLE_SECONDS = 0.1
NOWHERE = -10_000.0  # both coordinates of what has left the scene
CELL = 5.0  # the side of a cell of the grid into which roads are sorted
VIEW_RADIUS = 10  # an agent sees the road of this many cells to each side
SHRINK = 0.7  # in PufferDrive, of each box up to the last controlled one in the file
ORIGINAL_OBJECTS = 32  # the most that exist in PufferDrive
STRIDE = 3.0  # the edges that are listed for a cell serve a car that is so far before or past it

# The jerk dynamics.
WHEELBASE_SHARE = 0.6  # of the length
MOST_JERK_SPEED = 20.0
MOST_STEERING = 0.55

# The defaults of the options that the game shares with `convert_scenes`.
DEFAULT_CONTROL: Final = "vehicles"
DEFAULT_INIT_STEPS = 0

# Limits, far above real scenes. They bound the observation, and the work that a bad file can cause.
MIB = 2**20
MAX_BYTES = 64 * MIB  # of a scene, also once decompressed. One of Waymo's takes 1 to 4 MiB as JSON.
MAX_OBJECTS = 4096
MAX_SAMPLES = 10_000
MAX_LOGGED = 1_500_000  # objects times samples
MAX_LIGHTS = 1024
MAX_ROAD_POINTS = 1_000_000
MAX_ROADS = 100_000
MAX_COORDINATE = 1e7
MAX_SPAN = 5000.0  # of the roads and the valid positions, along each axis
MAX_SPEED = 1000.0
MIN_LENGTH = 0.01
MAX_SIZE = 150.0  # of a length or a width
MAX_ORIGINAL_OBJECTS = 256  # of the option `max_objects`, under the original's physics
MAX_ROAD_ROWS = 4096  # of the option `road_rows`
