"""Whether an account has the rights that Slotboard uses, by the API server's own word."""

from collections.abc import Iterator

from controlplane import kube
from controlplane.doctor import Level, Note
from controlplane.kube import access
from controlplane.manifests import rights
from controlplane.manifests.objects import NAMESPACE


def check(client: kube.Client, *, writes: bool) -> Iterator[Note]:
    reading = [
        *access.denied(client, rights.READ),
        *access.denied(client, rights.READ_LEASES, NAMESPACE),
    ]
    yield _note("read", reading, "slotboard manifests access")
    if writes:
        writing = list(access.denied(client, rights.WRITE))
        yield _note("write", writing, "slotboard manifests access --allow-writes")


def _note(what: str, denied: list[str], command: str) -> Note:
    if not denied:
        return Note(Level.OK, f"The account has every {what} right that Slotboard uses.")
    fix = f"Grant these, or connect with the account that `{command}` makes."
    return Note(Level.FAIL, f"The account may not {'; '.join(denied)}.", fix)
