"""Text from a cluster or a file, made harmless for a terminal."""


def safe(text: str) -> str:
    """On one line, with control characters written out."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else " " if c.isspace() else ascii(c)[1:-1] for c in text)
