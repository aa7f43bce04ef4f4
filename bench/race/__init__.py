"""Races Tilefold against other inference runtimes. bench/compare is the way in."""


class RaceError(Exception):
    """A failure whose message says all that the user needs."""
