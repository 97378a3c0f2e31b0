"""The errors that users can act on."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches


class CrossnetError(Exception):
    """Bad input or settings. The message is one line that names the file and row, or the key."""


def unknown(what: str, name: str, choices: Iterable[str], list_choices: bool = True) -> CrossnetError:
    """An error for a name that is not among the choices."""
    choices = list(choices)
    nearest = get_close_matches(name, choices, n=1)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    listed = f" Choose from: {', '.join(choices)}" if list_choices and choices else ""
    return CrossnetError(f"{what}: {name!r} is unknown.{hint}{listed}")


def refuse_unknown(what: str, names: Iterable[object], choices: Collection[str]) -> None:
    if strange := set(map(str, names)).difference(choices):
        raise unknown(what, min(strange), choices)


class Stopped(BaseException):
    """A signal ended the work. Like KeyboardInterrupt, it passes through `except Exception`."""

    def __init__(self, signal: int) -> None:
        super().__init__(signal)
        self.signal = signal
