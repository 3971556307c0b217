"""Warnings that point at the user's own line, however deep they arise."""

import sys
import warnings

#: Frames of these packages lie between the user's call and ours. The first is this one, under
#: whatever name a host has vendored it.
_BETWEEN = tuple(f"{name}." for name in (__name__.rsplit(".", 2)[0], "sklearn", "joblib"))


class DataWarning(UserWarning):
    """The data may not mean what it was read as, or a part of it could not be used."""


def warn(message: str, category: type[Warning] = DataWarning) -> None:
    """Call this on the caller's thread: a worker's stack does not hold the user's line."""
    frame, level = sys._getframe(), 1
    while frame.f_back and f"{frame.f_globals.get('__name__')}.".startswith(_BETWEEN):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
