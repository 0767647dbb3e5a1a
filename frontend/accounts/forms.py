"""The forms of users, grants, tokens and passwords. The services check what they mean."""

from typing import Any, get_args

from django import forms

from devices.access import Viewer
from devices.core.reading import Reading
from devices.models import Team
from devices.people.queries import RoleName
from devices.people.services.tokens import DEFAULT_DAYS, MAX_DAYS

ROLES = [(name, name.capitalize()) for name in get_args(RoleName)]


def _secret(label: str, autocomplete: str, help_text: str = "") -> forms.CharField:
    widget = forms.PasswordInput({"autocomplete": autocomplete})
    return forms.CharField(label=label, strip=False, widget=widget, help_text=help_text)


class PasswordForm(forms.Form):
    current = _secret("Current password", "current-password")
    password = _secret(
        "New password", "new-password", "At least 8 characters, and not a common one."
    )
    again = _secret("New password again", "new-password")

    def clean_again(self) -> None:
        if self.cleaned_data["again"] != self.cleaned_data.get("password"):
            raise forms.ValidationError("The two passwords differ.")


class UserForm(forms.Form):
    name = forms.CharField(help_text="For a person or a script. Single sign-on adds its own users.")


class PlaceForm(forms.Form):
    cluster = forms.ChoiceField(required=False)
    namespace = forms.CharField(required=False, help_text="Leave it empty for the whole cluster.")

    def __init__(self, viewer: Viewer, **options: Any) -> None:
        super().__init__(**options)
        self._offer("cluster", "All clusters", Reading(viewer).cluster_names.values())

    def _offer(self, name: str, none: str, values: Any) -> None:
        field = self.fields[name]
        assert isinstance(field, forms.ChoiceField)
        field.choices = [("", none), *((value, value) for value in sorted(values))]


class GrantForm(PlaceForm):
    group = forms.CharField(help_text="Exactly as the identity provider names it.")
    role = forms.ChoiceField(choices=ROLES, help_text="Each includes those before it.")
    team = forms.ChoiceField(
        required=False, help_text="In place of a cluster: the namespaces that the team owns."
    )
    field_order = ["group", "role"]

    def __init__(self, viewer: Viewer, **options: Any) -> None:
        super().__init__(viewer, **options)
        self._offer("team", "No team", Team.objects.values_list("name", flat=True))


class TokenForm(PlaceForm):
    name = forms.CharField(help_text="What will use it.")
    role = forms.ChoiceField(
        label="Highest role", choices=ROLES, help_text="It never has more than its user does."
    )
    expires_in_days = forms.IntegerField(
        label="Days until it expires",
        required=False,
        initial=DEFAULT_DAYS,
        min_value=1,
        max_value=MAX_DAYS,
        help_text="Leave it empty for never.",
    )
    field_order = ["name", "role"]
