"""Uploaded kubeconfigs. They come from a browser, so they may run nothing and name no file."""

import base64
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, NoReturn, TypeVar
from urllib.parse import urlsplit

import msgspec
from cryptography import x509
from msgspec import Struct

from devices.errors import Invalid
from devices.text.documents import load_documents
from devices.text.writing import is_storable

T = TypeVar("T")

MAX_BYTES = 2**20
UNSAFE = {
    "exec": "runs a command",
    "auth-provider": "uses a plugin",
    "tokenFile": "names a file",
    "client-certificate": "names a file",
    "client-key": "names a file",
    "certificate-authority": "names a file",
}


class _Server(Struct, rename="kebab", omit_defaults=True):
    server: str
    certificate_authority_data: str = ""
    insecure_skip_tls_verify: bool = False
    tls_server_name: str = ""
    proxy_url: str = ""
    disable_compression: bool = False


class _User(Struct, rename="kebab", omit_defaults=True):
    token: str = ""
    client_certificate_data: str = ""
    client_key_data: str = ""
    username: str = ""
    password: str = ""
    as_user: str = msgspec.field(default="", name="as")
    as_uid: str = ""
    as_groups: list[str] = []
    as_user_extra: dict[str, list[str]] = {}


class _Context(Struct):
    cluster: str
    user: str = ""


class Access(Struct):
    """All that is kept of a kubeconfig: one context, and only the fields declared above."""

    context: str
    server: _Server
    user: _User

    def __repr__(self) -> str:
        return f"Access({self.context!r})"

    @property
    def address(self) -> str:
        """The server's URL, without any password."""
        url = urlsplit(self.server.server)
        return f"{url.scheme}://{url.netloc.rpartition('@')[2]}{url.path.rstrip('/')}"

    @property
    def expires_at(self) -> datetime | None:
        """None if neither the token nor the certificate says."""
        moments = [_token_expiry(self.user.token)]
        if data := self.user.client_certificate_data:
            moments.append(_certificate(data, "client-certificate-data").not_valid_after_utc)
        return min(filter(None, moments), default=None)


def read_upload(text: str | bytes, context: str = "") -> Access:
    """The named context, or else the current or only one. Raises Invalid, by field."""
    config = _document(text)
    names = [str(entry.get("name")) for entry in _entries(config, "context")]
    if not names:
        _refuse("This is not a kubeconfig: it has no contexts.")
    name = context or config.get("current-context") or (names[0] if len(names) == 1 else "")
    if name not in names:
        raise Invalid(fields={"context": f"Choose one of: {', '.join(names)[:1000]}."})
    chosen = _entry(config, "context", name, _Context)
    server = _entry(config, "cluster", chosen.cluster, _Server)
    user = _entry(config, "user", chosen.user, _User) if chosen.user else _User()
    server.server = _url(server.server, "server", ("https", "http"))
    if server.proxy_url:
        server.proxy_url = _url(server.proxy_url, "proxy-url", ("http", "https", "socks5"))
    if server.certificate_authority_data:
        _certificate(server.certificate_authority_data, "certificate-authority-data")
    if {user.token, user.client_key_data} & {"REDACTED", "DATA+OMITTED"}:
        _refuse("Its credentials are hidden. Add --raw to `kubectl config view`.")
    access = Access(name, server, user)
    if not is_storable(access):
        _refuse("It holds characters that no kubeconfig can.")
    return access


def is_url(text: str, schemes: tuple[str, ...]) -> bool:
    with suppress(ValueError):
        url = urlsplit(text)
        return bool(url.scheme in schemes and url.hostname and url.port != 0 and text.isprintable())
    return False


def _document(text: str | bytes) -> dict[str, Any]:
    if len(text) > MAX_BYTES:
        _refuse(f"It is larger than the limit of {MAX_BYTES >> 20} MiB.")
    try:
        documents = load_documents(text)
    except Invalid as error:
        _refuse(error.detail)
    if len(documents) != 1 or not isinstance(documents[0], dict):
        _refuse("Give one kubeconfig, as YAML or JSON.")
    return documents[0]


def _entries(config: dict[str, Any], section: str) -> list[dict[str, Any]]:
    try:
        return msgspec.convert(config.get(f"{section}s") or [], list[dict[str, Any]])
    except ValueError:
        _refuse(f"This is not a kubeconfig: its {section}s are not a list of entries.")


def _entry(config: dict[str, Any], section: str, name: str, shape: type[T]) -> T:
    bodies = (each.get(section) for each in _entries(config, section) if each.get("name") == name)
    body = next(bodies, None)
    if not isinstance(body, dict):
        _refuse(f'It has no {section} "{name}".')
    given = {key: value for key, value in body.items() if value not in (None, "")}
    for key, fault in UNSAFE.items():
        if key in given:
            _refuse(
                f'Its {section} "{name}" {fault} ({key}), which an uploaded kubeconfig may not. '
                "Connect with the account that `slotboard manifests access` creates."
            )
    try:
        return msgspec.convert(given, shape)
    except ValueError as error:
        _refuse(f'Its {section} "{name}" is malformed: {error}.')


def _url(text: str, field: str, schemes: tuple[str, ...]) -> str:
    text = text.strip() if "://" in text else f"{schemes[0]}://{text.strip()}"
    if not is_url(text, schemes):
        _refuse(f"Its {field} is not a URL of {' or '.join(schemes)}.")
    return text


def _certificate(data: str, field: str) -> x509.Certificate:
    try:
        return x509.load_pem_x509_certificate(base64.b64decode(data))
    except (ValueError, x509.InvalidVersion):
        _refuse(f"Its {field} is not a certificate. With `kubectl config view`, add --raw.")


class _Claims(Struct):
    exp: float


def _token_expiry(token: str) -> datetime | None:
    """A JWT states it. The signature is the API server's to check."""
    with suppress(ValueError, IndexError, OverflowError, OSError, RecursionError):
        claims = base64.urlsafe_b64decode(token.split(".")[1] + "==")
        return datetime.fromtimestamp(msgspec.json.decode(claims, type=_Claims).exp, UTC)
    return None


def _refuse(reason: str) -> NoReturn:
    raise Invalid(fields={"kubeconfig": reason.encode(errors="replace").decode()}) from None
