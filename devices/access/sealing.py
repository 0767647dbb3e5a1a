"""Secrets that must be read back, kept encrypted under the installation's secret key."""

import base64

from cryptography.fernet import Fernet, InvalidToken
from django.conf import settings
from django.utils.crypto import salted_hmac


class BrokenSeal(Exception):
    """Sealed under another secret key or for another purpose, or altered since."""


def seal(secret: bytes, purpose: str) -> str:
    """Text for a database column. It opens only for the same `purpose`."""
    return _cipher(purpose).encrypt(secret).decode()


def unseal(sealed: str, purpose: str) -> bytes:
    try:
        return _cipher(purpose).decrypt(sealed.encode())
    except InvalidToken:
        raise BrokenSeal(
            f"The stored {purpose} cannot be decrypted: Slotboard's secret key has changed. "
            "Restore the key, or enter it again."
        ) from None


def reseal(sealed: str, purpose: str, former_key: str) -> str:
    """Under this installation's key. What was not sealed under `former_key` stays as it is."""
    if former_key == settings.SECRET_KEY:
        return sealed
    try:
        return seal(_cipher(purpose, former_key).decrypt(sealed.encode()), purpose)
    except InvalidToken:
        return sealed


def _cipher(purpose: str, secret_key: str = "") -> Fernet:
    secret_key = secret_key or settings.SECRET_KEY
    key = salted_hmac("slotboard.sealing", purpose, secret_key, algorithm="sha256")
    return Fernet(base64.urlsafe_b64encode(key.digest()))
