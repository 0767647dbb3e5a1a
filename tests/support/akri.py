"""Stand-ins for Akri's two CRDs: `cluster.apply(akri.crds("0.13"))`.

They keep what decides how a write behaves: required fields, defaults, and how server-side apply
merges lists and maps.
"""

CONFIGURATIONS = "/apis/akri.sh/v0/configurations"
INSTANCES = "/apis/akri.sh/v0/instances"

STRING = {"type": "string"}
STRING_MAP = {"type": "object", "additionalProperties": STRING}
FREE_FORM = {"type": "object", "nullable": True, "x-kubernetes-preserve-unknown-fields": True}


def crds(version="0.13"):
    """The Configuration and Instance definitions in the style of Akri "0.13" or "0.12"."""
    instance = {"0.13": _instance, "0.12": _old_instance}[version]
    return [_definition("Configuration", _configuration()), _definition("Instance", instance())]


def _object(*required, **properties):
    schema = {"type": "object", "properties": properties}
    return schema | {"required": list(required)} if required else schema


def _configuration():
    reference = _object("name", name=STRING, key=STRING, namespace=STRING, optional=_flag())
    source = _object(secretKeyRef=reference, configMapKeyRef=reference)
    entry = _object("name", name=STRING, value=STRING, valueFrom=source)
    return _object(
        discoveryHandler=_object(
            name=STRING,
            discoveryDetails=STRING,
            discoveryProperties={"type": "array", "nullable": True, "items": entry},
        ),
        capacity={"type": "integer"},
        brokerSpec=_object(brokerPodSpec=FREE_FORM, brokerJobSpec=FREE_FORM),
        instanceServiceSpec=FREE_FORM,
        configurationServiceSpec=FREE_FORM,
        brokerProperties=STRING_MAP,
    )


def _instance():
    # Each agent owns its own entry of `nodes` and its own keys of `deviceUsage`.
    return _object(
        "configurationName",
        "capacity",
        "cdiName",
        configurationName=STRING,
        capacity={"type": "integer"},
        cdiName=STRING,
        brokerProperties=STRING_MAP | {"default": {}},
        shared=_flag(default=False),
        nodes={"type": "array", "items": STRING, "x-kubernetes-list-type": "set", "default": []},
        deviceUsage=STRING_MAP | {"x-kubernetes-map-type": "granular", "default": {}},
    )


def _old_instance():
    return _object(
        configurationName=STRING,
        brokerProperties=STRING_MAP,
        shared=_flag(),
        nodes={"type": "array", "items": STRING},
        deviceUsage=STRING_MAP,
    )


def _flag(**more):
    return {"type": "boolean", **more}


def _definition(kind, spec):
    plural = f"{kind.lower()}s"
    schema = {"openAPIV3Schema": _object(spec=spec)}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.akri.sh"},
        "spec": {
            "group": "akri.sh",
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [{"name": "v0", "served": True, "storage": True, "schema": schema}],
        },
    }
