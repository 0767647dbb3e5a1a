"""Users and their roles."""

from django.contrib.auth.models import User
from django.db import transaction

from devices.models import Role, RoleGrant

FIRST_ADMINISTRATOR = "admin"


@transaction.atomic
def first_administrator() -> User | None:
    """The account that a new installation starts with, unless it has since been turned off."""
    if not User.objects.exists():
        user = User.objects.create_user(FIRST_ADMINISTRATOR)
        RoleGrant.objects.create(user=user, role=Role.ADMINISTRATOR)
    return User.objects.filter(username=FIRST_ADMINISTRATOR, is_active=True).first()
