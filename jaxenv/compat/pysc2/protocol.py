"""The errors that scripts catch round a step. Nothing here raises them, as there is no game to connect to."""


class ConnectionError(Exception):
    """The connection to the game was lost."""


class ProtocolError(Exception):
    """The game answered with an error."""
