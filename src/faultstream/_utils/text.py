"""When two names that people typed are the same name."""

import unicodedata


def fold(name: object) -> str:
    """A name without the differences of case, spacing and Unicode form that people overlook."""
    text = unicodedata.normalize("NFKC", str(name)).casefold()
    return " ".join(text.replace("_", " ").split())
