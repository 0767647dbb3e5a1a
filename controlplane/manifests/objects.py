"""Builders for the objects that several sets of manifests share."""

from typing import Any

from devices.inventory.report import LEASE_NAMESPACE

Manifest = dict[str, Any]

NAMESPACE = LEASE_NAMESPACE
ADMISSION = "admissionregistration.k8s.io/v1"
RBAC = "rbac.authorization.k8s.io"


def labels(component: str) -> dict[str, str]:
    return {"app.kubernetes.io/name": "slotboard", "app.kubernetes.io/component": component}


def manifest(
    api_version: str, kind: str, name: str, component: str, namespace: str = "", **body: Any
) -> Manifest:
    place = {"namespace": namespace} if namespace else {}
    metadata = {"name": name, **place, "labels": labels(component)}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **body}


def shared_namespace(component: str) -> list[Manifest]:
    """The namespace, and a policy under which deleting one set leaves the rest of it alone.

    kubectl deletes in the order given. So the policy is still in force when it comes to the
    namespace, and is gone afterwards.
    """
    message = (
        f"Namespace {NAMESPACE} is kept, as it may hold more than Slotboard's {component} objects. "
        "Once all of Slotboard's manifests are deleted, you can delete it."
    )
    deleting = {
        "apiGroups": [""],
        "apiVersions": ["v1"],
        "operations": ["DELETE"],
        "resources": ["namespaces"],
        "resourceNames": [NAMESPACE],
    }
    name = f"slotboard-{component}-keeps-namespace"
    return [namespace(), *_policy(name, component, [deleting], "false", message)]


def namespace() -> Manifest:
    """The same in every set, so that applying one does not strip another's labels."""
    # The agent mounts host paths, which only the privileged level allows.
    levels = {
        f"pod-security.kubernetes.io/{mode}": "privileged" for mode in ("enforce", "audit", "warn")
    }
    metadata = {"name": NAMESPACE, "labels": {"app.kubernetes.io/name": "slotboard", **levels}}
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}


def rule(group: str, resources: str, verbs: str, *names: str) -> Manifest:
    """An RBAC rule; resources and verbs are separated by spaces."""
    only = {"resourceNames": list(names)} if names else {}
    return {"apiGroups": [group], "resources": resources.split(), **only, "verbs": verbs.split()}


def service_account(name: str, component: str) -> Manifest:
    return manifest("v1", "ServiceAccount", name, component, NAMESPACE)


def grant(
    name: str, component: str, account: str, rules: list[Manifest], namespace: str = ""
) -> list[Manifest]:
    """A role and its binding to one of our accounts: in a namespace, or in the whole cluster."""
    kind = "Role" if namespace else "ClusterRole"
    return [
        manifest(f"{RBAC}/v1", kind, name, component, namespace, rules=rules),
        role_binding(name, component, account, name, namespace),
    ]


def role_binding(name: str, component: str, account: str, role: str, namespace: str) -> Manifest:
    """To a Role of that namespace or, without one, to a ClusterRole."""
    kind = "Role" if namespace else "ClusterRole"
    binding = {
        "roleRef": {"apiGroup": RBAC, "kind": kind, "name": role},
        "subjects": [{"kind": "ServiceAccount", "name": account, "namespace": NAMESPACE}],
    }
    return manifest(f"{RBAC}/v1", f"{kind}Binding", name, component, namespace, **binding)


def restriction(
    name: str, component: str, account: str, matched: list[Manifest], expression: str, message: str
) -> list[Manifest]:
    """A policy and its binding, which narrow what RBAC lets one of our accounts do."""
    user = f"system:serviceaccount:{NAMESPACE}:{account}"
    only = [{"name": "account", "expression": f"request.userInfo.username == '{user}'"}]
    return _policy(name, component, matched, expression, message, matchConditions=only)


def _policy(
    name: str, component: str, matched: list[Manifest], expression: str, message: str, **more: Any
) -> list[Manifest]:
    spec = {
        "failurePolicy": "Fail",
        "matchConstraints": {"resourceRules": matched},
        **more,
        "validations": [{"expression": expression, "message": message, "reason": "Forbidden"}],
    }
    binding = {"policyName": name, "validationActions": ["Deny"]}
    return [
        manifest(ADMISSION, "ValidatingAdmissionPolicy", name, component, spec=spec),
        manifest(ADMISSION, "ValidatingAdmissionPolicyBinding", name, component, spec=binding),
    ]
