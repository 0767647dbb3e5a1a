"""The kubelet's checkpoint files, which alone show what init containers keep."""

from pathlib import Path
from typing import Any

import msgspec

from controlplane.agent.files import Unreadable, read_text
from devices.sources.kubelet_formats import DEVICE_CHECKPOINT, DeviceCheckpoint


def read_checkpoint(path: Path) -> Any:
    text = read_text(path)
    try:
        if path.name != DEVICE_CHECKPOINT:
            return msgspec.json.decode(text, type=dict[str, Any])
        # Keeps only the declared fields: `AllocResp` holds containers' environments.
        return msgspec.to_builtins(msgspec.json.decode(text, type=DeviceCheckpoint), str_keys=True)
    except (ValueError, RecursionError) as error:
        raise Unreadable(f"{path} is malformed: {error}") from None
