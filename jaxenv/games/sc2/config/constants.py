"""The constants of the rules. Distances are world units, and y points up."""

LOOPS_PER_REAL_SECOND = 22.4  # at the speed "faster", at which people play
LOOPS_PER_SECOND = 16  # a game loop is the engine's tick
MAP_SIZE = 64  # the side of every map, of which only a part is playable
MAX_SECONDS = 86_400  # of a timer
CONTROL_GROUPS = 10

# Pickups. A reach is between centres.
BEACON_REACH = 1.25
SHARD_REACH = 1.875
SHARD_FADE_LOOPS = 6  # from the first touch until it scores
SHARD_MINERALS = 100

# Combat.
COOLDOWN_JITTER = (-1, 2)  # the bounds of the loops that are added at random to each cooldown
CALL_FOR_HELP = 4  # a unit that is hit alarms its allies within this distance
LEASH = 21  # how far a chase may lead an idle unit
MISSILE_SPEED = 18.75  # the roach's, for each second
BLAST_RADIUS = 2.2  # the baneling's, between centres
LEAST_DAMAGE = 0.5  # of an attack, whatever the armor

# Mining.
STARTING_MINERALS = 50
FIELD_MINERALS = 1500
GEYSER_VESPENE = 2000
WORKER_ACCELERATION = 2.5  # per second squared
MINING_LOOPS = 45
MINERAL_LOAD = 5
PAUSE_LOOPS = 8  # after mining, before a worker turns back
DRAWING_LOOPS = 32  # inside a refinery
VESPENE_LOAD = 4
FIELD_SEARCH = 10  # how far from its own mineral field a worker looks for another

# Building and training.
RESOURCE_CLEARANCE = 2.8  # between the footprints of a command centre and a resource
QUEUE_LENGTH = 5  # the units that one building can have queued
MAX_SUPPLY = 200
FIRST_HEALTH = 0.1  # the share of its health that a building has when work on it begins
REFUND = 0.75  # the share of the price that cancelling a building or an upgrade returns

# The orbital command and its MULE.
ORBITAL_MINERALS = 150
ORBITAL_LOOPS = 35 * LOOPS_PER_SECOND
MAX_ENERGY = 200
ENERGY_PER_SECOND = 0.5625
MULE_ENERGY = 50  # the price of one, and what a new orbital command has
MULE_LOOPS = 90 * LOOPS_PER_SECOND  # its lifetime
MULE_MINING_LOOPS = 91
MULE_LOAD = 25

# No source gives these. They are tuned against the measurements and scores in docs/sc2.md.
SIDESTEP = 2.0  # how far a walking unit steps aside, for each unit of a push from the front
LARGEST_PUSH = 0.25  # in a loop
CROWD_SPACING = 0.75  # between zerglings and banelings that are created on one spot
WORKER_BRAKING = 2.5  # per second squared
WORK_REACH = 0.4  # from the edge of what a worker mines, builds or delivers to
PATIENCE_LOOPS = 20  # a worker waits this long for a field rather than walk to a free one
