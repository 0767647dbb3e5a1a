"""Hides the secrets that release 0.1.0 did not recognise, and so stored in clear."""

import json
import re
from typing import Any

from django.db import migrations

from devices.text.redaction import REDACTED, is_secret, redact_text

# Values under these names were hidden already, or are Slotboard's own fields, such as `key`.
KNOWN_BEFORE = re.compile(
    r"pass|pwd|secret|token|credential|auth|signature|username|key"
    r"|(?<![a-z])(?:user|login|pin|psk|sig|pw)(?![a-z])",
    re.I,
)
NAMES = re.compile(r"[\w.-]{1,100}")
OF_NAMES = ("labels", "matchLabels", "deviceUsage", "fieldsV1")  # keyed by labels' or slots' names
COLUMNS = {
    "DeviceInstance": ["body"],
    "DeviceConfiguration": ["body"],
    "ResourceSlice": ["body"],
    "Device": ["properties"],
    "Binding": ["choices", "observed"],
    "AuditEntry": ["before", "after"],
}
RELISTED = ("instances", "configurations", "resourceslices")


def was_missed(name: Any) -> bool:
    return isinstance(name, str) and is_secret(name) and not KNOWN_BEFORE.search(name)


def hidden(value: Any) -> Any:
    if isinstance(value, list):
        return [hidden(each) for each in value]
    if isinstance(value, str):
        return redact_text(value) if any(map(was_missed, NAMES.findall(value))) else value
    if not isinstance(value, dict):
        return value
    result = {}
    for name, each in value.items():
        if name in OF_NAMES or not each:
            result[name] = each
        elif was_missed(name) and isinstance(each, str):
            result[name] = REDACTED
        elif was_missed(name) and isinstance(each, dict) and "string" in each:  # a DRA attribute
            result[name] = {"string": REDACTED}
        else:
            result[name] = hidden(each)
    return result


def hide(apps: Any, editor: Any) -> None:
    def rows_of(model: str) -> Any:
        return apps.get_model("devices", model).objects.using(editor.connection.alias)

    for model, columns in COLUMNS.items():
        rows = rows_of(model)
        if model == "AuditEntry":
            rows = rows.filter(action__regex=r"^(binding|configuration)\.")
        for column in columns:
            changed = {}
            for pk, stored in rows.values_list("pk", column).iterator():
                before = json.loads(stored) if column == "body" else stored
                if (after := hidden(before)) != before:
                    changed[pk] = before, after
            for pk, (before, after) in changed.items():
                row = rows.filter(pk=pk)
                row.update(**{column: json.dumps(after) if column == "body" else after})
                if model == "Device":
                    row.update(search=searched(row.get().search, before, after))
    # A new list also brings back the ordinary values that were hidden by mistake.
    rows_of("Source").filter(kind__in=RELISTED).update(cursor="")


def searched(words: str, before: dict[str, str], after: dict[str, str]) -> str:
    for name, value in before.items():
        if value != after[name]:
            words = words.replace(value.lower(), after[name].lower())
    return words


def drop_old_pages(_: Any, editor: Any) -> None:
    """SQLite keeps replaced rows in its file until it is rebuilt."""
    if editor.connection.vendor == "sqlite" and not editor.connection.in_atomic_block:
        with editor.connection.cursor() as cursor:
            cursor.execute("VACUUM")
            cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")


class Migration(migrations.Migration):
    atomic = False
    dependencies = [("devices", "0002_sign_in_links_and_audited_tokens")]
    operations = [
        migrations.RunPython(hide, migrations.RunPython.noop, atomic=True),
        migrations.RunPython(drop_old_pages, migrations.RunPython.noop),
    ]
