"""What `slotboard manifests` prints."""

import io
from contextlib import redirect_stdout

import yaml

from controlplane.cli import main


def manifests(*arguments):
    """The objects of a subcommand: `cluster.apply(manifests("access", "--allow-writes"))`."""
    with redirect_stdout(io.StringIO()) as printed:
        assert main(["manifests", *map(str, arguments)]) == 0
    return list(yaml.safe_load_all(printed.getvalue()))


def agent_kubeconfig(cluster, node):
    """Install the agent's manifests, and give the credentials that its pod on a node would have."""
    cluster.apply(manifests("agent"))
    return cluster.kubeconfig_for("slotboard", "slotboard-agent", node)


def allowed(cluster, account, verb, resource, *, namespace="", name=""):
    """Whether RBAC lets one of our accounts do this to `pods/binding` or `jobs.batch`."""
    resource, _, subresource = resource.partition("/")
    resource, _, group = resource.partition(".")
    attributes = {"verb": verb, "group": group, "resource": resource, "subresource": subresource}
    review = {
        "apiVersion": "authorization.k8s.io/v1",
        "kind": "SubjectAccessReview",
        "metadata": {},
        "spec": {
            "user": f"system:serviceaccount:slotboard:{account}",
            "resourceAttributes": attributes | {"namespace": namespace, "name": name},
        },
    }
    return cluster.create(review)["status"]["allowed"]
