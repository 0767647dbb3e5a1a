"""Finding, merging and checking kubeconfigs by kubectl's rules.

The client library's loader differs from kubectl where it matters: the last file's current
context wins, so it may pick another cluster; an empty file is fatal; parse errors quote the
file's secrets; keys are copied to lasting temporary files; and it rewrites the user's file.
"""

import os
import re
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import msgspec
from msgspec import Struct, field

from controlplane.kube.errors import KubeconfigError
from devices.errors import Invalid
from devices.text.documents import PastLimit, load_documents

IN_CLUSTER = "in-cluster"  # the context that stands for the pod's service account
SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
MAX_BYTES = 16 * 2**20

T = TypeVar("T")


class Contexts(NamedTuple):
    names: tuple[str, ...]
    current: str  # empty if none is set


class Extension(Struct):
    name: str = ""
    extension: Any = None


class Server(Struct, rename="kebab"):
    server: str = ""
    certificate_authority: str = ""
    certificate_authority_data: str = ""
    insecure_skip_tls_verify: bool = False
    tls_server_name: str = ""
    proxy_url: str = ""
    disable_compression: bool = False
    extensions: list[Extension] = []


class Variable(Struct, frozen=True):
    name: str
    value: str = ""


class Exec(Struct, frozen=True, rename="camel"):
    command: str
    api_version: str
    args: tuple[str, ...] = ()
    env: tuple[Variable, ...] = ()
    install_hint: str = ""
    provide_cluster_info: bool = False
    interactive_mode: str = ""


class AuthProvider(Struct):
    name: str = ""
    config: dict[str, Any] = {}


class User(Struct, rename="kebab"):
    token: str = ""
    token_file: str = field(default="", name="tokenFile")
    client_certificate: str = ""
    client_certificate_data: str = ""
    client_key: str = ""
    client_key_data: str = ""
    username: str = ""
    password: str = ""
    exec: Exec | None = None
    auth_provider: AuthProvider | None = None
    as_user: str = field(default="", name="as")
    as_uid: str = ""
    as_groups: list[str] = []
    as_user_extra: dict[str, list[str]] = {}


class Target(NamedTuple):
    """A context, resolved: where to connect and as whom. Its paths are absolute."""

    server: Server
    user: User
    context: str = IN_CLUSTER
    namespace: str = ""


class _Context(Struct):
    cluster: str = ""
    user: str = ""
    namespace: str = ""


class _Named(Struct):
    """A list entry. Its body is checked only when used, so that others' faults do no harm."""

    name: str = ""
    cluster: Any = {}
    user: Any = {}
    context: Any = {}


class _File(Struct, rename="kebab"):
    kind: str = "Config"
    current_context: str = ""
    clusters: list[_Named] = []
    users: list[_Named] = []
    contexts: list[_Named] = []


_Files = dict[Path, _File]


def contexts(kubeconfig: Path | None = None) -> Contexts | None:
    """The contexts on offer, or None if there is neither a kubeconfig nor a service account.

    Reads files only: no request is made and no plugin is run.
    """
    files = _load(kubeconfig)
    if files:
        return _contexts(files)
    return Contexts((IN_CLUSTER,), IN_CLUSTER) if _service_account() else None


def resolve(kubeconfig: Path | None, context: str | None) -> Target:
    """Look up a context (by default the current one), or raise KubeconfigError."""
    files = _load(kubeconfig)
    if not files:
        account = _service_account()
        if account and context in (None, "", IN_CLUSTER):
            return account
        raise KubeconfigError("No kubeconfig found. Pass --kubeconfig, or set KUBECONFIG.")

    names, current = _contexts(files)
    name = context or current
    if name not in names:
        lack = f'no context "{name}"' if name else "no current context"
        raise KubeconfigError(f"{_title(files)} has {lack}. Choose one of: {', '.join(names)}.")
    chosen, _ = _entry(files, "context", name, _Context)

    server, folder = _entry(files, "cluster", chosen.cluster, Server)
    if not server.server.strip():
        raise KubeconfigError(f'{_title(files)} gives cluster "{chosen.cluster}" no server.')
    _anchor(server, folder, "certificate_authority")
    if not chosen.user:
        return Target(server, User(), name, chosen.namespace)

    user, folder = _entry(files, "user", chosen.user, User)
    _anchor(user, folder, "token_file", "client_certificate", "client_key")
    if user.exec and os.sep in user.exec.command:  # A bare name is looked up on PATH.
        user.exec = msgspec.structs.replace(user.exec, command=str(folder / user.exec.command))
    return Target(server, user, name, chosen.namespace)


def read_file(path: str | Path, what: str) -> bytes:
    """Read a kubeconfig, or a file that it names."""
    try:
        with Path(path).open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise KubeconfigError(f"Cannot read the {what} {path}: {error.strerror}.") from None
    if len(content) > MAX_BYTES:
        raise KubeconfigError(f"The {what} {path} is larger than {MAX_BYTES >> 20} MiB.")
    return content


def _load(explicit: Path | None) -> _Files:
    """The files in order of precedence; none unless they hold a context."""
    if explicit:
        paths = [explicit.expanduser()]
    else:
        listed = (os.environ.get("KUBECONFIG") or "~/.kube/config").split(os.pathsep)
        # Unlike Path's, these do not raise for an account without a readable home.
        expanded = map(os.path.expanduser, listed)
        paths = [Path(path) for path in filter(os.path.exists, expanded)]
    files = {path.absolute(): _parse(path) for path in paths}
    if any(file.contexts for file in files.values()):
        return files
    if explicit or any(file.clusters for file in files.values()):
        raise KubeconfigError(f"{_title(files)} has no contexts.")
    return {}


def _parse(path: Path) -> _File:
    try:
        documents = load_documents(read_file(path, "kubeconfig"), MAX_BYTES, repeated_keys=True)
        first, *others = [_without_nulls(each) for each in documents if each] or [{}]
        file = msgspec.convert(first, _File)
    except PastLimit as error:
        raise KubeconfigError(f"Cannot read the kubeconfig {path}. {error.detail}") from None
    except Invalid as error:
        # The rest of the message may quote the file, which holds tokens.
        line = re.match(r"Line (\d+)", error.detail)
        where = f" (line {line[1]})" if line else ""
        raise KubeconfigError(f"The kubeconfig {path} is not valid YAML{where}.") from None
    except ValueError as error:
        raise KubeconfigError(f"{path} is not a kubeconfig: {error}.") from None
    if file.kind != "Config":
        raise KubeconfigError(f"{path} is not a kubeconfig: its kind is {file.kind}.")
    if others:
        raise KubeconfigError(
            f"The kubeconfig {path} holds several YAML documents. "
            "Save each as a file, and list them in KUBECONFIG."
        )
    return file


def _without_nulls(value: Any) -> Any:
    """kubectl writes `null` for whatever is unset."""
    if isinstance(value, dict):
        return {key: _without_nulls(each) for key, each in value.items() if each is not None}
    if isinstance(value, list):
        return [_without_nulls(each) for each in value]
    return value


def _contexts(files: _Files) -> Contexts:
    names = dict.fromkeys(entry.name for file in files.values() for entry in file.contexts)
    current = next((file.current_context for file in files.values() if file.current_context), "")
    return Contexts(tuple(names), current)


def _entry(files: _Files, section: str, name: str, shape: type[T]) -> tuple[T, Path]:
    """The first cluster, user or context of that name, and the folder of its file."""
    for path, file in files.items():
        for entry in getattr(file, f"{section}s"):
            if entry.name == name:
                try:
                    return msgspec.convert(getattr(entry, section), shape), path.parent
                except msgspec.ValidationError as error:
                    raise KubeconfigError(
                        f'The kubeconfig {path} has a malformed {section} "{name}": {error}.'
                    ) from None
    raise KubeconfigError(f'{_title(files)} has no {section} "{name}", which its context names.')


def _anchor(entry: Struct, folder: Path, *fields: str) -> None:
    for name in fields:
        if path := getattr(entry, name):
            setattr(entry, name, str(folder / path))


def _title(files: _Files) -> str:
    return f"The kubeconfig {os.pathsep.join(map(str, files))}"


def _service_account() -> Target | None:
    host = os.environ.get("KUBERNETES_SERVICE_HOST")
    port = os.environ.get("KUBERNETES_SERVICE_PORT")
    if not (host and port and (SERVICE_ACCOUNT / "token").exists()):
        return None
    url = f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"
    return Target(
        Server(server=url, certificate_authority=str(SERVICE_ACCOUNT / "ca.crt")),
        User(token_file=str(SERVICE_ACCOUNT / "token")),
    )
