"""The kubelet's effective settings: from its /configz, or else as it assembles them itself."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from controlplane.agent.files import Unreadable, read_text
from controlplane.agent.kubelet_flags import FIELDS, Flags, overridden, parse_flags
from controlplane.kube import Client, KubeError
from devices.errors import Invalid
from devices.sources.kubelet import decode_settings
from devices.text.documents import PastLimit, load_documents

Json = dict[str, Any]

CONFIGZ = "configz"
CONFIGZ_TIMEOUT = 3


class Settings(NamedTuple):
    fields: Json
    source: str


@dataclass(frozen=True)
class ConfigFiles:
    kubelet_dir: Path
    config: Path | None = None
    drop_ins: Path | None = None
    flags: tuple[Path, ...] = ()

    def with_kubeadms(self) -> "ConfigFiles":
        """Adds the files that kubeadm leaves in the kubelet's folder."""
        config, flags = self.kubelet_dir / "config.yaml", self.kubelet_dir / "kubeadm-flags.env"
        return replace(
            self,
            config=self.config or (config if os.access(config, os.F_OK) else None),
            flags=(flags, *self.flags) if os.access(flags, os.F_OK) else self.flags,
        )


def from_configz(kubelet: Client) -> Settings:
    try:
        answer = kubelet.request("GET", "/configz", timeout=CONFIGZ_TIMEOUT)
        config = msgspec.json.decode(answer, type=dict[str, Json])["kubeletconfig"]
    except KubeError as error:
        cause = f"answered {error.status}" if error.status else "is out of reach"
        if not error.status and "certificate" in str(error).lower():
            cause = "has a certificate that the agent cannot verify; pass --kubelet-cert"
        raise Unreadable(f"{kubelet.server}/configz {cause}") from None
    except (ValueError, KeyError, RecursionError):
        raise Unreadable(f"{kubelet.server}/configz is not a kubelet's") from None
    return _settings(config, CONFIGZ)


def from_files(files: ConfigFiles) -> Settings:
    """Unreadable unless every part is at hand: a missing one could have set anything."""
    # kubeadm's flags are never the whole command line, as those that we are given may be.
    may_lack_config = bool(files.flags or files.drop_ins)
    files = files.with_kubeadms()
    flags = [flag for path in files.flags for flag in _read_flags(path)]
    named = dict(flags)
    if not files.config and (named.get("config") or not may_lack_config):
        raise Unreadable("the kubelet's configuration file is not known; pass --kubelet-config")
    if named.get("config-dir") and not files.drop_ins:
        raise Unreadable("the kubelet reads a folder of drop-ins; pass --kubelet-config-dir")
    paths = [files.config] if files.config else []
    paths += _drop_ins(files.drop_ins) if files.drop_ins else []
    source = ", ".join(map(str, [*paths, *files.flags]))
    config: Json = {}
    for path in paths:
        config = _merged(config, _read_config(path))
    try:
        return _settings(overridden(config, flags), source)
    except (ValueError, TypeError):
        raise Unreadable(f"a flag or feature gate in {source} is malformed") from None


def _settings(config: Json, source: str) -> Settings:
    fields = {name: config[name] for name in FIELDS if config.get(name) is not None}
    try:
        decode_settings(fields)
    except ValueError as error:
        raise Unreadable(f"the settings in {source} are malformed: {error}") from None
    return Settings(fields, source)


def _read_flags(path: Path) -> Flags:
    try:
        return parse_flags(read_text(path))
    except ValueError:
        raise Unreadable(f"{path} has an unclosed quotation") from None


def _drop_ins(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise Unreadable(f"{folder} is not a folder")
    return sorted(path for path in folder.rglob("*.conf") if not path.is_dir())


def _read_config(path: Path) -> Json:
    text = read_text(path)
    try:
        documents = load_documents(text, repeated_keys=True)
    except PastLimit as error:
        raise Unreadable(f"{path} is too large. {error.detail.rstrip('.')}") from None
    except Invalid:
        raise Unreadable(f"{path} is neither YAML nor JSON") from None
    found = [
        each
        for each in documents
        if isinstance(each, dict) and each.get("kind") == "KubeletConfiguration"
    ]
    if len(found) != 1:
        raise Unreadable(f"{path} holds {len(found)} objects of kind KubeletConfiguration, not one")
    return {name: found[0][name] for name in FIELDS if name in found[0]}


def _merged(base: Any, patch: Any) -> Any:
    """A JSON merge patch (RFC 7386), which is how the kubelet applies a drop-in."""
    if not (isinstance(base, dict) and isinstance(patch, dict)):
        return patch
    merged = base | {key: _merged(base.get(key), value) for key, value in patch.items()}
    return {key: value for key, value in merged.items() if value is not None}
