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


def _cipher(purpose: str) -> Fernet:
    key = salted_hmac("slotboard.sealing", purpose, settings.SECRET_KEY, algorithm="sha256")
    return Fernet(base64.urlsafe_b64encode(key.digest()))
