from controlplane.celery import every, runs
from controlplane.writes import bindings as writes
from devices.bindings.services import edits, status

runs(edits.APPLY)(writes.apply)
runs(edits.REMOVE)(writes.remove)


@every(seconds=1)
def check_bindings() -> None:
    status.check_due()
