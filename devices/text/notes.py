"""What people write about a finding, a repair, a device or a loan."""

from devices.errors import Invalid

MAX_NOTE = 2000


def check_note(field: str, text: str, most: int = MAX_NOTE) -> None:
    if len(text) > most or "\0" in text:
        raise Invalid(fields={field: f"Use at most {most:,} characters of plain text."})
