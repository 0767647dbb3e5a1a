"""How talking to a cluster can fail. Every message is one line and holds no secret."""

import re
from http.client import responses

import msgspec

MAX_MESSAGE = 1000
# An API server that cannot call a webhook that fails closed quotes its whole address.
_WEBHOOK_SECRET = re.compile(r"(?<=/validate/)[0-9a-f]{64}")


class KubeError(Exception):
    """A request failed. `status` is the HTTP status, or 0 if there was no usable answer."""

    def __init__(self, message: str, status: int = 0) -> None:
        message = _WEBHOOK_SECRET.sub("[redacted]", message)
        self.message = " ".join(message[:MAX_MESSAGE].split())
        self.status = status
        super().__init__(self.message)


class KubeconfigError(KubeError):
    """The kubeconfig is unusable, or yields no credentials. Any request may raise this."""


class Unreachable(KubeError):
    """No complete answer came. A write may have happened all the same."""


class Garbled(KubeError):
    """The answer is not what an API server would send."""


class Unauthorized(KubeError):
    """401: the credentials were refused, even after renewing them."""


class Forbidden(KubeError):
    """403: RBAC or an admission policy refused."""


class NotFound(KubeError):
    """404: no such object, or no such resource."""


class Conflict(KubeError):
    """409: the object exists already, or has changed since it was read."""


class Gone(KubeError):
    """410: the resource version or continue token has expired.

    For a token, the server may offer `next_page`, which goes on at its newest version.
    """

    next_page = ""


class Invalid(KubeError):
    """400, 413 or 422: the request or its object is not acceptable."""


class Throttled(KubeError):
    """429: try again after `retry_after` seconds."""

    def __init__(self, message: str, retry_after: float = 1) -> None:
        super().__init__(message, 429)
        self.retry_after = retry_after


class _Details(msgspec.Struct, rename="camel"):
    retry_after_seconds: int = 0


class _ListMeta(msgspec.Struct):
    next_page: str = msgspec.field(default="", name="continue")


class _Status(msgspec.Struct):
    code: int = 0
    message: str = ""
    details: _Details | None = None
    metadata: _ListMeta | None = None


_BY_STATUS = {
    400: Invalid,
    401: Unauthorized,
    403: Forbidden,
    404: NotFound,
    409: Conflict,
    410: Gone,
    413: Invalid,
    422: Invalid,
}


def refusal(body: bytes, *, status: int = 0, retry_after: str = "") -> KubeError:
    """The error for a failed response, or for the Status in a watch's ERROR event."""
    try:
        said = msgspec.json.decode(body, type=_Status)
    except (ValueError, RecursionError):
        said = _Status()  # An absent CRD answers in plain text, and a proxy in HTML.
    status = status or said.code
    message = said.message or f"The server answered {status} {responses.get(status, '')}"
    if status == 401:
        message = "The server refused the credentials (401). Sign in again, or renew them."
    if status == 429:
        in_body = said.details.retry_after_seconds if said.details else 0
        return Throttled(message, float(retry_after) if retry_after.isdecimal() else in_body or 1)
    error = _BY_STATUS.get(status, KubeError)(message, status)
    if isinstance(error, Gone) and said.metadata:
        error.next_page = said.metadata.next_page
    return error
