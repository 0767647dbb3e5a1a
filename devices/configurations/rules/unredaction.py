"""Puts secrets back into text that was edited in its redacted form."""

from collections import Counter
from difflib import SequenceMatcher

from devices.text.redaction import REDACTED, redact_text


def restore_text(edited: str, live: str) -> str:
    """Each line with a secret that was left exactly as shown gets that secret back.

    One that was changed does not, or a password could be sent to a host of the editor's choice.
    Raises ValueError, naming the line.
    """
    lines = edited.split("\n")
    blocks = _blocks(live)
    shown = [redacted.rstrip() for redacted, _ in blocks]
    kept = [line.rstrip() for line in lines]
    doubtful = _doubtful(blocks, kept)
    restored = set()
    for start, at, length in SequenceMatcher(
        None, shown, kept, autojunk=False
    ).get_matching_blocks():
        for offset in range(length):
            if shown[start + offset] not in doubtful:
                lines[at + offset] = blocks[start + offset][1]
                restored.add(at + offset)
    for number, line in enumerate(kept):
        if REDACTED in line and number not in restored:
            raise ValueError(
                f"Line {number + 1} has {REDACTED}, but the edit leaves it unclear which secret "
                "that stands for. Type the secret there again."
            )
    return "\n".join(lines)


def _blocks(live: str) -> list[tuple[str, str]]:
    """Each line of the redacted text, with the one or more lines that it stands for."""
    blocks: list[tuple[str, str]] = []
    for line in live.split("\n"):
        if blocks and REDACTED in blocks[-1][0]:
            redacted, original = blocks[-1]
            if redact_text(f"{original}\n{line}") == redacted:
                blocks[-1] = redacted, f"{original}\n{line}"
                continue
        blocks.append((redact_text(line), line))
    return blocks


def _doubtful(blocks: list[tuple[str, str]], kept: list[str]) -> set[str]:
    """Lines that look alike but hide different secrets, and of which some were added or removed."""
    hidden = [(shown.rstrip(), live.strip()) for shown, live in blocks if REDACTED in shown]
    before, after = Counter(shown for shown, _ in hidden), Counter(kept)
    variants = Counter(shown for shown, _ in set(hidden))
    return {shown for shown in before if variants[shown] > 1 and after[shown] != before[shown]}
