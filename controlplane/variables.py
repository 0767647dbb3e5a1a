"""Reading and checking the SLOTBOARD_ variables, so that a wrong one stops the start."""

import os
import re
import ssl
from collections.abc import Iterable
from difflib import get_close_matches
from ipaddress import ip_network
from pathlib import Path
from urllib.parse import urlsplit

from django.core.exceptions import ImproperlyConfigured

PREFIX = "SLOTBOARD_"
MIN_SECRET = 32
HOST = re.compile(r"\*|\.?[a-z0-9_-]+(\.[a-z0-9_-]+)*|\[[0-9a-f:.]+\]")


class Variables:
    """Names leave out the prefix. No message quotes a value that may hold a secret."""

    def __init__(self, read_elsewhere: Iterable[str]) -> None:
        self._known = set(read_elsewhere)

    def text(self, name: str, default: str = "") -> str:
        self._known.add(name)
        return os.environ.get(PREFIX + name, "").strip() or default

    def number(
        self, name: str, default: float | None, unit: str, least: int, most: int
    ) -> float | None:
        if not (text := self.text(name)):
            return default
        if not (text.replace(".", "", 1).isdecimal() and least <= float(text) <= most):
            raise _wrong(name, f"be a number of {unit} from {least} to {most}, not {text!r}")
        return float(text)

    def currency(self, name: str, default: str) -> str:
        if not re.fullmatch("[A-Z]{3}", code := self.text(name, default).upper()):
            raise _wrong(name, f"be a code of three letters such as EUR, not {code!r}")
        return code

    def secret(self, name: str) -> str:
        if 0 < len(text := self.text(name)) < MIN_SECRET:
            raise _wrong(name, f"have {MIN_SECRET} characters or more")
        return text

    def url(self, name: str) -> str:
        text = self.text(name)
        try:
            parts = urlsplit(text)
            if parts.port == 0 or (parts.netloc and not parts.hostname):
                raise ValueError
        except ValueError:
            raise _wrong(name, "have a valid host, and a port from 1 to 65535 if any") from None
        return text

    def urls(self, name: str) -> list[str]:
        rule = "list URLs such as http://alertmanager:9093, with any password percent-encoded"
        urls = self._list(name)
        for text in urls:
            try:
                parts = urlsplit(text)
                sound = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
            except ValueError:
                raise _wrong(name, rule) from None
            if not sound or parts.query or parts.fragment or "@" in parts.path:
                raise _wrong(name, rule)
        return urls

    def token(self, name: str) -> str:
        text = self.text(name).removeprefix("Bearer ")
        if not (text.isascii() and text.isprintable()):
            raise _wrong(name, "be one line of ASCII")
        return text

    def certificates(self, name: str) -> str:
        """PEM, or the path of a file of it."""
        if not (text := self.text(name)):
            return ""
        try:
            pem = text if "-----BEGIN" in text else Path(text).read_text(encoding="utf-8-sig")
            ssl.create_default_context(cadata=pem)
        except (OSError, ValueError, TypeError):
            raise _wrong(name, "be PEM certificates, or a readable file of them") from None
        return pem

    def hosts(self, name: str) -> list[str]:
        hosts = [host.lower().removesuffix(".") for host in self._list(name)]
        for host in hosts:
            if not HOST.fullmatch(host):
                rule = (
                    "list names such as slots.example.com or .example.com, with no scheme or port"
                )
                raise _wrong(name, f"{rule}, not {host!r}")
        return hosts

    def networks(self, name: str) -> list[str]:
        networks = []
        for text in self._list(name):
            try:
                networks.append(str(ip_network(text, strict=False)))
            except ValueError:
                rule = "list addresses or networks such as 10.42.0.0/16"
                raise _wrong(name, f"{rule}, not {text!r}") from None
        return networks

    def refuse_misspelt(self) -> None:
        """Call it last. Other unknown names pass, as Kubernetes sets some for our Services."""
        given = {name.removeprefix(PREFIX) for name in os.environ if name.startswith(PREFIX)}
        for name in sorted(given - self._known):
            if meant := get_close_matches(name.upper(), self._known, 1, cutoff=0.88):
                raise ImproperlyConfigured(
                    f"{PREFIX}{name} is not a setting. Did you mean {PREFIX}{meant[0]}?"
                )

    def _list(self, name: str) -> list[str]:
        return self.text(name).replace(",", " ").split()


def _wrong(name: str, rule: str) -> ImproperlyConfigured:
    return ImproperlyConfigured(f"{PREFIX}{name} must {rule}.")
