"""gRPC calls on the node's unix sockets, with replies as proto-JSON.

Only the fields that the agent reads are declared, so there is no generated code to keep in step
with protobuf. Field numbers come from `podresources/v1/api.proto` and `runtime/v1/api.proto`.
"""

from pathlib import Path
from typing import Any
from urllib.parse import quote

import grpc
from google.protobuf import descriptor_pool, message_factory
from google.protobuf.descriptor_pb2 import FieldDescriptorProto as Field
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from google.protobuf.json_format import MessageToDict

from controlplane.agent.files import MAX_BYTES, Unreadable

TIMEOUT = 10

_SCALARS = {"string": Field.TYPE_STRING, "int64": Field.TYPE_INT64, "uint64": Field.TYPE_UINT64}
_RESOURCES = ("Devices[] devices", "int64[] cpu_ids", "Memory[] memory")
_MESSAGES: dict[str, dict[int, str]] = {
    "Node": {1: "int64 ID"},
    "Topology": {1: "Node[] nodes"},
    "Devices": {1: "string resource_name", 2: "string[] device_ids", 3: "Topology topology"},
    "Memory": {1: "string memory_type", 2: "uint64 size", 3: "Topology topology"},
    "Allocatable": dict(enumerate(_RESOURCES, 1)),
    "Container": {1: "string name", **dict(enumerate(_RESOURCES, 2))},
    "Pod": {
        1: "string name",
        2: "string namespace",
        3: "Container[] containers",
        4: "int64[] cpu_ids",
        5: "Memory[] memory",
    },
    "Pods": {1: "Pod[] pod_resources"},
    "Entry": {1: "string key", 2: "string value"},  # how a map travels
    "RuntimeContainer": {6: "int64 state", 8: "Entry[] labels", 9: "Entry[] annotations"},
    "RuntimeContainers": {1: "RuntimeContainer[] containers"},
}
_OPTIONS = [
    ("grpc.default_authority", "localhost"),  # Go's servers refuse a path as the authority.
    ("grpc.max_receive_message_length", MAX_BYTES),
]


def _message_classes() -> dict[str, Any]:
    file = FileDescriptorProto(name="agent.proto", syntax="proto3")
    for name, fields in _MESSAGES.items():
        message = file.message_type.add(name=name)
        for number, declaration in fields.items():
            declared, field_name = declaration.split()
            kind = declared.removesuffix("[]")
            message.field.add(
                name=field_name,
                number=number,
                label=Field.LABEL_OPTIONAL if kind == declared else Field.LABEL_REPEATED,
                type=_SCALARS.get(kind, Field.TYPE_MESSAGE),
                type_name=None if kind in _SCALARS else f".{kind}",
            )
    return message_factory.GetMessages([file], descriptor_pool.DescriptorPool())


_CLASSES = _message_classes()


def allocatable_resources(socket: Path) -> dict[str, Any]:
    return _call(socket, "/v1.PodResourcesLister/GetAllocatableResources", "Allocatable")


def pod_resources(socket: Path) -> list[dict[str, Any]]:
    return list(_call(socket, "/v1.PodResourcesLister/List", "Pods")["pod_resources"])


def runtime_containers(socket: Path) -> list[dict[str, Any]]:
    reply = _call(socket, "/runtime.v1.RuntimeService/ListContainers", "RuntimeContainers")
    return list(reply["containers"])


def _call(socket: Path, method: str, reply_type: str) -> dict[str, Any]:
    # A channel that was kept would back off for up to two minutes after its server restarts.
    with grpc.insecure_channel(f"unix:{quote(str(socket))}", _OPTIONS) as channel:
        send: Any = channel.unary_unary(method, None, _CLASSES[reply_type].FromString)
        try:
            reply = send(b"", timeout=TIMEOUT)
        except grpc.RpcError as error:
            raise Unreadable(_explain(socket, error)) from None
    return MessageToDict(
        reply, preserving_proto_field_name=True, always_print_fields_with_no_presence=True
    )


def _explain(socket: Path, error: grpc.RpcError) -> str:
    try:
        socket.stat()
    except OSError as cause:
        return f"cannot open {socket}: {cause.strerror}"
    if "Received message larger than max" in (error.details() or ""):
        return f"the reply of {socket} is larger than {MAX_BYTES >> 20} MiB"
    return f"{socket} does not answer ({error.code().name})"
