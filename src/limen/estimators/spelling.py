"""When two texts are the same name, label or category."""

import unicodedata


def fold(text: str) -> str:
    """The form in which texts are compared: whatever their case, stray spaces or Unicode form."""
    return unicodedata.normalize("NFKC", text).strip().lower()
