"""The errors that uidjax raises, and the wording that they share."""

from collections.abc import Iterable


class UidjaxError(Exception):
    """The base of every error that uidjax raises on purpose."""


class ModelError(UidjaxError, ValueError):
    """A diagram, a file or an argument is wrong. The command line exits with status 2."""


class InfeasibleError(ModelError):
    """The constraints leave no strategy, or the one that is given breaks them."""


class TooLargeError(UidjaxError):
    """The job does not fit in the memory or the time allowed. The command line exits with status 3."""


class OutOfMemoryError(TooLargeError):
    """A device ran out of memory during a run that was predicted to fit."""


class HostError(UidjaxError):
    """One of several hosts that share a job has gone. The command line exits with status 4."""

    STATUS = 4

    def __init__(self, message: str = "Another host has stopped or cannot be reached. Start them all again.") -> None:
        super().__init__(message)


def suggest(word: object, choices: Iterable[str], otherwise: str = "") -> str:
    """A sentence that offers the choice closest to a misspelt word.

    >>> suggest("Wether", ["Weather", "Joy"])
    "Did you mean 'Weather'?"
    """
    import difflib

    by_folded_case = {choice.casefold(): choice for choice in choices}
    close = difflib.get_close_matches(str(word).casefold(), by_folded_case, n=1)
    return f"Did you mean {by_folded_case[close[0]]!r}?" if close else otherwise


def listing(names: Iterable[object], most: int = 8) -> str:
    """Quoted names for a message, cut short when there are many.

    >>> listing("abc", most=2)
    "'a', 'b' and 1 more"
    """
    quoted = [repr(name) for name in names]
    rest = f" and {len(quoted) - most} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest
