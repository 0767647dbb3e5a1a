"""Showing a service's refusal on the form that caused it."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.forms import BaseForm

from devices.errors import Ambiguous, Conflict, Invalid, PreconditionFailed, Unavailable


@contextmanager
def refusals_on(form: BaseForm) -> Iterator[None]:
    """Turn a refusal that the user can mend into the form's errors, and carry on."""
    try:
        yield
    except Invalid as refusal:
        for name, messages in (refusal.fields or {"": [refusal.detail]}).items():
            for message in messages:
                _add_error(form, name, message)
    except Ambiguous as refusal:
        _add_error(form, refusal.field, refusal.detail)
    except (Conflict, PreconditionFailed, Unavailable) as refusal:
        form.add_error(None, refusal.detail)


def overtaken(form: BaseForm, refusal: PreconditionFailed) -> dict[str, PreconditionFailed]:
    """The context for `ui/overtaken.html`. Once that is seen, the form may be sent again."""
    form.data = dict(form.data.items()) | {"version": str(refusal.extra["version"])}
    return {"overtaken": refusal}


def _add_error(form: BaseForm, name: str, message: str) -> None:
    if name in form.fields:
        form.add_error(name, message)
    else:
        form.add_error(None, f"{name}: {message}" if name else message)
