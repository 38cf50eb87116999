"""The numbers that no option changes, and the limits of those that one does."""

import numpy as np

from jaxenv.games.nmmo.config.vocabulary import Material

ROW_STEP = np.array([-1, 1, 0, 0, 0], np.int32)  # by Direction
COL_STEP = np.array([0, 0, 1, -1, 0], np.int32)
UNWALKABLE = (Material.VOID, Material.WATER, Material.STONE, Material.OCEAN, Material.FISH)
NOBODY = -1  # in place of an index
IMMUNE = -1  # in place of the Kind of a player who cannot be hurt
RAID_WAVE = 10  # the NPCs in each wave of a raid

PRICES = 99  # a price or a gift of gold is from 1 to this
ITEM_STAT_CAP = 100  # the most that one item attacks, defends or restores
COMMUNICATION_ROWS = 32  # unless a team is larger

# Limits, which keep ids within the tables' int16, and levels and inventories within a word of bits.
MAX_PLAYERS = 2048
MAX_NPCS = 2048
MAX_CENTER = 2048
MAX_INVENTORY = 15
MAX_LEVEL = 31
MAX_VALUE = 2**15 - 1
