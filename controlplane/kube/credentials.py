"""Who we are to the server: tokens, client certificates and exec plugins.

The client library's plugin runner has no timeout, logs a failure and carries on anonymously,
and renews neither certificates nor refused tokens, so plugins are run here.
"""

import base64
import os
import re
import subprocess
import threading
import time
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from urllib.parse import quote

import msgspec
from msgspec import Struct
from urllib3 import HTTPHeaderDict, make_headers

from controlplane.kube.errors import KubeconfigError
from controlplane.kube.kubeconfig import Exec, Server, Target, User, read_file

PLUGIN_TIMEOUT = 120  # long enough to sign in through a browser
EXPIRY_MARGIN = 10
EXEC_EXTENSION = "client.authentication.k8s.io/exec"


class Credential(Struct, frozen=True):
    authorization: str = ""
    certificate: bytes = b""  # PEM, followed by its key

    def __repr__(self) -> str:
        return "Credential(...)"


class Credentials:
    """A user's current credential. Files are read afresh each time, since they rotate."""

    def __init__(self, target: Target) -> None:
        self._user = user = target.user
        self._plugin = None
        fixed = self._fixed()
        if user.exec and fixed == Credential():  # As in kubectl, anything else comes first.
            described = _describe(target.server) if user.exec.provide_cluster_info else b"null"
            self._plugin = _shared_plugin(user.exec, target.server.server, described)

    def current(self) -> Credential:
        return self._plugin.current() if self._plugin else self._fixed()

    def forget(self, refused: Credential) -> None:
        """Have the plugin, if there is one, replace a credential that proved useless."""
        if self._plugin:
            self._plugin.forget(refused)

    def _fixed(self) -> Credential:
        user = self._user
        certificate = pem(user.client_certificate_data, user.client_certificate, "certificate")
        key = pem(user.client_key_data, user.client_key, "client key")
        if certificate and not key:
            raise KubeconfigError("The kubeconfig gives a client certificate without its key.")
        return Credential(_authorization(user), certificate and certificate + b"\n" + key)


def pem(data: str, path: str, what: str) -> bytes:
    """PEM that a kubeconfig holds as base64, or else names by path."""
    if not data:
        return read_file(path, what) if path else b""
    try:
        return base64.b64decode("".join(data.split()), validate=True)
    except ValueError:
        raise KubeconfigError(f"The kubeconfig's {what} data is not base64.") from None


def impersonation(user: User) -> HTTPHeaderDict:
    headers = HTTPHeaderDict()
    if user.as_user:
        headers.add("Impersonate-User", user.as_user)
    if user.as_uid:
        headers.add("Impersonate-Uid", user.as_uid)
    for group in user.as_groups:
        headers.add("Impersonate-Group", group)
    for key, values in user.as_user_extra.items():
        for value in values:
            headers.add(f"Impersonate-Extra-{quote(key, safe='')}", value)
    return headers


def _authorization(user: User) -> str:
    if user.token_file and (not user.token or Path(user.token_file).exists()):
        return _bearer(read_file(user.token_file, "token file").decode("utf-8-sig", "replace"))
    if user.token:
        return _bearer(user.token)
    if user.username:
        return make_headers(basic_auth=f"{user.username}:{user.password}")["authorization"]
    if provider := user.auth_provider:
        # Refreshing would spend the refresh token, whose successor belongs in the user's file.
        if provider.name == "oidc" and provider.config.get("id-token"):
            return _bearer(str(provider.config["id-token"]))
        raise KubeconfigError(
            f'The kubeconfig\'s auth-provider "{provider.name}" gives no token. '
            "Use its exec plugin instead."
        )
    return ""


def _bearer(token: str) -> str:
    # http.client would refuse such a header with an error that quotes it.
    if not re.fullmatch(r"[ -~]+", token.strip()):
        raise KubeconfigError("The token is empty, spans lines or is not ASCII.")
    return f"Bearer {token.strip()}"


class _Issued(Struct, rename="camel"):
    token: str | None = None
    client_certificate_data: str | None = None
    client_key_data: str | None = None
    expiration_timestamp: datetime | None = None


class _ExecCredential(Struct):
    status: _Issued


class _Plugin:
    """An exec plugin and its last answer. Threads that need a new one share a single run."""

    def __init__(self, config: Exec, cluster: bytes) -> None:
        self._config = config
        self._cluster = cluster
        self._lock = threading.Lock()
        self._credential: Credential | None = None
        self._expiry: datetime | None = None

    def current(self) -> Credential:
        with self._lock:
            expired = self._expiry and time.time() > self._expiry.timestamp() - EXPIRY_MARGIN
            if self._credential is None or expired:
                self._credential, self._expiry = self._parse(self._run())
            return self._credential

    def forget(self, refused: Credential) -> None:
        with self._lock:
            if self._credential is refused:
                self._credential = None

    def _run(self) -> bytes:
        config = self._config
        if config.interactive_mode == "Always":
            raise self._failure("needs a terminal (interactiveMode: Always).")
        request = {
            "apiVersion": config.api_version,
            "kind": "ExecCredential",
            "spec": {"interactive": False, "cluster": msgspec.Raw(self._cluster)},
        }
        environment = os.environ | {variable.name: variable.value for variable in config.env}
        environment["KUBERNETES_EXEC_INFO"] = msgspec.json.encode(request).decode()
        try:
            done = subprocess.run(
                [config.command, *config.args],
                env=environment,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=PLUGIN_TIMEOUT,
            )
        except subprocess.TimeoutExpired:
            raise self._failure(f"gave no answer within {PLUGIN_TIMEOUT} seconds.") from None
        except OSError as error:
            raise self._failure(f"cannot be run: {error.strerror}. {config.install_hint}") from None
        if done.returncode:
            raise self._failure(f"exited with {done.returncode}. {self._complaint(done.stderr)}")
        return done.stdout

    def _parse(self, output: bytes) -> tuple[Credential, datetime | None]:
        try:
            issued = msgspec.json.decode(output, type=_ExecCredential).status
        except ValueError as error:
            raise self._failure(f"printed no ExecCredential: {error}.") from None
        certificate = b""
        if issued.client_certificate_data and issued.client_key_data:
            certificate = f"{issued.client_certificate_data}\n{issued.client_key_data}".encode()
        elif not issued.token:
            raise self._failure("printed neither a token nor a certificate with its key.")
        authorization = _bearer(issued.token) if issued.token else ""
        return Credential(authorization, certificate), issued.expiration_timestamp

    def _complaint(self, stderr: bytes) -> str:
        """The plugin's last lines, less what we gave it and whatever looks like a token."""
        text = " ".join(stderr.decode(errors="replace").strip().splitlines()[-3:])
        given = [argument.partition("=")[2] or argument for argument in self._config.args]
        for value in given + [variable.value for variable in self._config.env]:
            if len(value) >= 6:
                text = text.replace(value, "***")
        return re.sub(r"[\w+/=.~-]{32,}", "***", text)

    def _failure(self, what: str) -> KubeconfigError:
        return KubeconfigError(f"The credential plugin {self._config.command} {what}")


@lru_cache(maxsize=1024)
def _shared_plugin(config: Exec, server: str, cluster: bytes) -> _Plugin:
    """Answers outlive clients: a plugin may take seconds, or open a browser."""
    return _Plugin(config, cluster)


def _describe(server: Server) -> bytes:
    """The cluster, as plugins with `provideClusterInfo` expect it."""
    authority = pem(server.certificate_authority_data, server.certificate_authority, "CA")
    extensions = {each.name: each.extension for each in server.extensions}
    described = {
        "server": server.server,
        "tls-server-name": server.tls_server_name,
        "insecure-skip-tls-verify": server.insecure_skip_tls_verify,
        "certificate-authority-data": authority,
        "proxy-url": server.proxy_url,
        "disable-compression": server.disable_compression,
        "config": extensions.get(EXEC_EXTENSION),
    }
    return msgspec.json.encode({key: value for key, value in described.items() if value})
