"""What forms share: showing a service's refusal, and editing a record that others may edit too."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, tzinfo
from typing import Any

import msgspec
from django import forms
from django.forms import BaseForm
from django.utils import timezone

from devices.core.times import read_time
from devices.errors import Ambiguous, Conflict, Invalid, PreconditionFailed, Unavailable
from devices.text.writing import difference
from frontend.merging import merge


@dataclass(frozen=True)
class EditConflict:
    """For `ui/edit_conflict.html`. `clashes` names what both people changed."""

    detail: str
    clashes: list[str]
    difference: str


class TimeField(forms.CharField):
    """A date or time. Without an offset, it is in `zone`, or else in the reader's."""

    def __init__(self, *, zone: tzinfo | None = None, **options: Any) -> None:
        super().__init__(widget=forms.TextInput({"placeholder": "YYYY-MM-DD hh:mm"}), **options)
        self._zone = zone

    def clean(self, value: Any) -> datetime | None:
        try:
            text = super().clean(value)
            return read_time(text, self._zone or timezone.get_current_timezone()) if text else None
        except ValueError as error:
            raise forms.ValidationError(str(error)) from None


class VersionedForm(forms.Form):
    """Edits a record. Its `initial` has the record's fields and `version`.

    The page carries the values that it was opened with, which tell what this person changed.
    """

    by_line: tuple[str, ...] = ()  # the fields that have one entry on each line

    version = forms.CharField(required=False, widget=forms.HiddenInput)
    opened = forms.CharField(required=False, widget=forms.HiddenInput)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.initial = {**self.initial, "opened": json.dumps(self._values(self.initial))}
        for field in self.fields.values():  # `js/forms.js` restores them in the browser's place.
            field.widget.attrs.setdefault("autocomplete", "off")

    def clean(self) -> None:
        self.cleaned_data.pop("opened", None)

    def rebase(self, refusal: PreconditionFailed, current: Mapping[str, Any]) -> EditConflict:
        """Put this edit on top of `current`, a fresh `initial`, so that it may be sent again."""
        theirs, mine = self._values(current), self._values(self.data)
        try:
            opened = msgspec.json.decode(self.data.get("opened", ""), type=dict[str, str])
        except msgspec.DecodeError:
            opened = theirs
        merged, clashes = merge(opened, mine, theirs, self.by_line)
        fresh = {"version": str(current["version"]), "opened": json.dumps(theirs)}
        self.data = dict(self.data.items()) | self._data(merged) | fresh
        named = [str(self[name].label).lower() if name in self.fields else name for name in clashes]
        sides = ({k: v.replace("\r\n", "\n") for k, v in each.items()} for each in (theirs, merged))
        return EditConflict(refusal.detail, named, difference(*sides))

    def _values(self, data: Mapping[str, Any]) -> dict[str, str]:
        """The record's own fields, as text."""
        own = (n for n, field in self.fields.items() if n in self.initial and not field.disabled)
        return {
            name: "" if data.get(name) is None else str(data[name])
            for name in own
            if name not in VersionedForm.base_fields
        }

    def _data(self, values: dict[str, str]) -> dict[str, str]:
        """The reverse of `_values`."""
        return values


@contextmanager
def refusals_on(form: BaseForm) -> Iterator[None]:
    """Turn a refusal that the user can mend into the form's errors, and carry on."""
    try:
        yield
    except Invalid as refusal:
        for name, messages in (refusal.fields or {"": [refusal.detail]}).items():
            for message in messages:
                _add_error(form, name, message)
        for message in refusal.rest:
            form.add_error(None, message)
    except Ambiguous as refusal:
        _add_error(form, refusal.field, refusal.detail)
    except (Conflict, PreconditionFailed, Unavailable) as refusal:
        form.add_error(None, refusal.detail)


def _add_error(form: BaseForm, name: str, message: str) -> None:
    if name in form.fields:
        form.add_error(name, message)
    else:
        form.add_error(None, f"{name}: {message}" if name else message)
