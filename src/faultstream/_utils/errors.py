"""Errors that name their cause: the place of a fault, or the name that was probably meant."""

from collections.abc import Iterable
from difflib import get_close_matches


class inside:
    """Put ``place`` in front of any ``ValueError``. A generator would slow a small chunk."""

    def __init__(self, place: object) -> None:
        self.place = place

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, ValueError):
            raise ValueError(f"{self.place}: {str(error).strip()}") from error


def refuse_unknown(given: Iterable[object], known: Iterable[str], what: str) -> None:
    """Raise ``ValueError`` for the first of ``given`` that is not in ``known``."""
    known = list(known)
    by_folded_case = {name.casefold(): name for name in known}
    for name in given:
        if name in known:
            continue
        if close := get_close_matches(str(name).casefold(), by_folded_case, n=1):
            hint = f"did you mean {by_folded_case[close[0]]!r}?"
        else:
            hint = f"choose from {', '.join(known)}" if known else "there are none"
        raise ValueError(f"unknown {what}: {name!r}; {hint}")
