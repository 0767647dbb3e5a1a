"""Throttling guesses at passwords. The count is in the database, so all processes share it."""

from datetime import timedelta

from django.utils import timezone
from django.utils.crypto import salted_hmac

from devices.errors import Refusal
from devices.models import SignInAttempt

WINDOW = timedelta(minutes=15)
# The first is the lowest, so that one stranger cannot lock a user out from elsewhere.
PER_NAME_AND_ADDRESS = 5
PER_NAME = 50
# Behind a proxy or NAT everybody has one address. So a busy one is slowed down, never shut out.
BUSY_ADDRESS = 50
PER_NAME_AND_BUSY_ADDRESS = 2
BROWSER = "browser "  # starts the address of a browser in which this user has signed in before


class Throttled(Refusal):
    code = "throttled"
    status = 429


def begin(name: str, address: str) -> None:
    """Count an attempt as failed until `succeed`, so that parallel guesses are counted too."""
    name = _digest(name)
    attempt = SignInAttempt.objects.create(name=name, address=address)
    recent = SignInAttempt.objects.filter(at__gt=timezone.now() - WINDOW)
    busy = recent.filter(address=address).count() > BUSY_ADDRESS
    allowed = PER_NAME_AND_BUSY_ADDRESS if busy else PER_NAME_AND_ADDRESS
    if recent.filter(name=name, address=address).count() > allowed or (
        not address.startswith(BROWSER) and recent.filter(name=name).count() > PER_NAME
    ):
        attempt.delete()
        raise Throttled(f"Too many failed attempts. Try again in {WINDOW.seconds // 60} minutes.")


def succeed(name: str, address: str) -> None:
    SignInAttempt.objects.filter(name=_digest(name), address=address).delete()


def prune() -> None:
    SignInAttempt.objects.filter(at__lte=timezone.now() - WINDOW).delete()


def _digest(name: str) -> str:
    """People sometimes type their password in place of their name."""
    return salted_hmac("slotboard.attempt", name, algorithm="sha256").hexdigest()
