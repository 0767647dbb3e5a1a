"""One Instance behind the rules of an API server, in memory, so that stories cost microseconds.

The same stories also run against a real server, in `test_interleavings.py`.
"""

import copy

import httpx

from tests.support.kube import ApiError

PREFIX = "/spec/deviceUsage/"


def _refuse(status):
    raise ApiError(httpx.Response(status, request=httpx.Request("PATCH", "http://memory.invalid")))


class MemoryApi:
    def __init__(self):
        self._version = 0

    def create(self, manifest):
        self._instance, self._owners = copy.deepcopy(manifest), {}
        self._version += 1
        self._instance["metadata"]["uid"] = f"uid-{self._version}"

    def delete(self, path):
        self._instance = None

    def get(self, path):
        spec = self._instance["spec"]
        owned = {}
        for slot, managers in self._owners.items():
            for manager in managers:
                owned.setdefault(manager, {})[f"f:{slot}"] = {}
        entries = [
            {
                "manager": name,
                "operation": operation,
                "fieldsV1": {"f:spec": {"f:deviceUsage": keys}},
            }
            for (name, operation), keys in owned.items()
        ]
        known = {"resourceVersion": str(self._version), "managedFields": entries}
        return {
            "metadata": self._instance["metadata"] | known,
            "spec": spec | {"deviceUsage": dict(spec["deviceUsage"])},
        }

    def patch(self, path, body, *, kind="merge", fieldManager, force=False):
        before = dict(self._instance["spec"]["deviceUsage"])
        owners = {slot: set(managers) for slot, managers in self._owners.items()}
        if kind == "apply":
            usage = self._apply(body, before, owners, (fieldManager, "Apply"), force)
        else:
            usage = (
                self._json(body, before) if kind == "json" else before | body["spec"]["deviceUsage"]
            )
            for slot in usage.keys() | before.keys():
                if usage.get(slot) != before.get(slot):
                    owners[slot] = {(fieldManager, "Update")} if slot in usage else set()
        self._version += (usage, owners) != (before, self._owners)
        self._instance["spec"]["deviceUsage"], self._owners = usage, owners

    def _check_version(self, version):
        if version not in (None, str(self._version)):
            _refuse(409)

    def _apply(self, body, before, owners, manager, force):
        self._check_version(body["metadata"].get("resourceVersion"))
        usage, sent = dict(before), body["spec"]["deviceUsage"]
        for slot, value in sent.items():
            if usage.get(slot, value) != value:
                if owners.get(slot, set()) - {manager} and not force:
                    _refuse(409)
                owners[slot] = set()
            usage[slot] = value
            owners.setdefault(slot, set()).add(manager)
        for slot, managers in owners.items():
            if manager in managers and slot not in sent:
                managers.remove(manager)
                if not managers:
                    del usage[slot]
        return usage

    def _json(self, operations, before):
        usage = dict(before)
        for operation in operations:
            slot = operation["path"].removeprefix(PREFIX)
            if operation["path"] == "/metadata/resourceVersion":
                self._check_version(operation["value"])
            elif operation["op"] == "test":
                if usage.get(slot) != operation["value"]:
                    _refuse(422)
            elif operation["op"] == "remove":
                del usage[slot]
            else:
                usage[slot] = operation["value"]
        return usage
