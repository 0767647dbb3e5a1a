"""Takes credentials out of Akri's free-form text before it is stored or shown."""

import re
from collections.abc import Mapping
from functools import lru_cache

REDACTED = "[redacted]"

# These count anywhere in a name, as in `DBPASS`, except inside the harmless words below.
_SECRET_PART = re.compile(
    "pass|pwd|secret|token|credential|auth|signature|username|key"
    "|community|phrase|bearer|cookie|pincode|access.?code|session.?id"
)
_SECRET_WORD = re.compile(
    r"(?<![a-z])(?:user|login|pin|psk|sig|pw|creds?|jwt|t?otp|hmac|salt|priv)(?![a-z])"
)
_HARMLESS = re.compile(
    r"^id_input_key$|^keyboard_key_[0-9a-f]+$|key(?:board|pad|map|frame|word|stone)|hotkey"
    r"|pass(?:ive|.?through|.?thru)"
    r"|(?<![a-z])(?:(?:by|com|low|high|band)pass|authors?)(?![a-z])"
)
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
# Up to the authority's last `@`: people leave `@` and `/` in passwords unescaped.
_USERINFO = re.compile(r"(?<=://)(?:[^\s/:@]{0,256}:[^\s]{0,512}|[^\s/]{1,512})@")
_PARAMETER = re.compile(r"""(?<![\w.-])([\w.-]{1,100})=("[^"\n]*"|'[^'\n]*'|[^\s&;"']+)""")
_KEY = re.compile(r"""(?<![\w./@-])["']?([\w.-]{1,100})["']?[ \t]{0,8}:(?:[ \t]+|(?=["'\[{])|$)""")
_PRIVATE_KEY = re.compile(r"-----BEGIN [A-Z ]{0,40}PRIVATE KEY-----.*", re.S)


@lru_cache(maxsize=1024)  # Sync asks about the same few names for every device.
def is_secret(name: str) -> bool:
    spellings = (name, _CAMEL_HUMP.sub("_", name))
    whole, split = (_HARMLESS.sub(" ", each.lower()) for each in spellings)
    return any((_SECRET_PART.search(whole), _SECRET_WORD.search(whole), _SECRET_WORD.search(split)))


def redact_properties(properties: Mapping[str, str]) -> dict[str, str]:
    return {
        name: REDACTED if value and is_secret(name) else redact_text(value)
        for name, value in properties.items()
    }


def redact_text(text: str) -> str:
    """Hide a URL's user and password, and values with a secret's name in queries, YAML or JSON."""
    text = _PRIVATE_KEY.sub(REDACTED, text)
    text = _USERINFO.sub(f"{REDACTED}@", text)
    text = _PARAMETER.sub(lambda m: f"{m[1]}={REDACTED}" if is_secret(m[1]) else m[0], text)
    lines, hidden_below = [], None
    for line in text.split("\n"):
        depth = len(line) - len(line.lstrip(" -"))
        if hidden_below is not None and (depth > hidden_below or not line.strip()):
            continue  # the rest of a secret's block
        secret = next((key for key in _KEY.finditer(line.rstrip()) if is_secret(key[1])), None)
        hidden_below = depth if secret else None
        lines.append(f"{line[: secret.end()].rstrip()} '{REDACTED}'" if secret else line)
    return "\n".join(lines)
