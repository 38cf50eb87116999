"""Games in gym-microrts 0.6.0 between one of its bots and whoever holds the other end of a pipe.

It runs in that package's environment, and imports nothing from jaxenv.

microrts_arena.py FILE_DESCRIPTOR MAP BOT GAMES MAX_TICKS
"""

import sys
from multiprocessing.connection import Connection

import jpype
import numpy as np
from gym_microrts import microrts_ai
from gym_microrts.envs.vec_env import MicroRTSGridModeVecEnv


def look(env, client, seat):
    planes = env._encode_obs(np.array(client.ai1.getObservation(seat, client.gs)))
    return planes.astype(np.uint8), np.array(client.getMasks(seat)).astype(bool)


def tick(client, seat, mask, action):
    """The package's own step always issues the caller's orders first, as if it were player 0."""
    cells = np.flatnonzero(mask[..., 0])
    rows = np.column_stack([cells, action.reshape(-1, 7)[cells]]).tolist()
    orders = {
        seat: client.ai1.getAction(seat, client.gs, jpype.JInt[:, :](rows)),
        1 - seat: client.ai2.getAction(1 - seat, client.gs),
    }
    for player in range(2):
        client.gs.issueSafe(orders[player])
    return client.gs.cycle()


def play(pipe, map_path, bot, games, max_ticks):
    env = MicroRTSGridModeVecEnv(0, games, ai2s=[getattr(microrts_ai, bot)] * games, map_paths=[map_path])
    env.reset()
    clients, running = list(env.vec_client.clients), list(range(games))
    planes = np.zeros((games, env.height, env.width, 27), np.uint8)
    masks = np.zeros((games, env.height, env.width, 79), bool)
    for _ in range(max_ticks):
        for game in running:
            planes[game], masks[game] = look(env, clients[game], game % 2)
        pipe.send((planes, masks[..., 1:]))
        action = pipe.recv()
        running = [game for game in running if not tick(clients[game], game % 2, masks[game], action[game])]
        if not running:
            break
    pipe.send(None)
    pipe.send([(int(client.gs.winner()), int(client.gs.getTime())) for client in clients])


if __name__ == "__main__":
    descriptor, map_path, bot, games, max_ticks = sys.argv[1:]
    play(Connection(int(descriptor)), map_path, bot, int(games), int(max_ticks))
