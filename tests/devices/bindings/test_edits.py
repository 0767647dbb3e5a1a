"""What saving a binding writes, and what it leaves alone."""

import re

from django.db import connection
from django.test.utils import CaptureQueriesContext
from msgspec.structs import replace

from devices.access import SYSTEM
from devices.bindings.rules.intent import Intent
from devices.bindings.services import edits
from devices.bindings.services.validation import validate
from devices.models import Binding
from tests.support.bindings import body

INTENT = {"name", "workload_kind", "workload_name", "container", "node_selector", "choices"}
REVISION = {"subjects", "version", "updated_by", "updated_at", "check_at"}
STATUS = {"state", "message", "reached", "observed", "error", "error_code"}


def saved(api, **columns):
    api.post("bindings/", body(node_selector="model"))
    Binding.objects.update(**columns)
    return Binding.objects.get()


def edit(binding):
    proposed, _ = validate(SYSTEM, replace(binding.draft, node_selector="model=rover"), binding)
    return edits.store(SYSTEM, proposed, binding, "")[0]


def test_an_edit_writes_no_other_column_so_a_new_one_keeps_its_value(robot, api):
    binding = saved(api, written=True)

    with CaptureQueriesContext(connection) as queries:
        edited = edit(binding)

    [update] = [q["sql"] for q in queries if q["sql"].startswith('UPDATE "devices_binding"')]
    written = set(re.findall(r'"(\w+)" = ', update.rpartition(" WHERE ")[0]))
    assert written == INTENT | REVISION | STATUS
    assert (edited.pk, edited.written) == (binding.pk, True)


def test_an_edit_forgets_what_was_known_of_the_former_revision(robot, api):
    binding = saved(api, state="in_effect", reached=True, error="Denied.", error_code="forbidden")

    edited = edit(binding)

    assert (edited.version, edited.intent.node_selector) == (2, "model=rover")
    assert (edited.state, edited.reached, edited.observed) == ("pending", False, {})
    assert (edited.error, edited.error_code) == ("", "")


def test_every_field_of_an_intent_is_stored_and_read_back(robot, api):
    intent = saved(api, written=False).intent
    assert all(getattr(intent, field) for field in Intent.__struct_fields__)

    assert Binding(**Binding.columns_of(intent)).intent == intent
