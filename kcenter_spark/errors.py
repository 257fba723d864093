"""Failures that a user can act on. Each message names the cause and the remedy."""


class KCenterError(Exception):
    """An expected failure, shown without a traceback."""

    exit_status = 1


class InputError(KCenterError, ValueError):
    """Wrong arguments or unusable input."""

    exit_status = 2
