"""A small JSON client for a test's API server, independent of the client under test."""

import base64
import copy
import json
import secrets
import ssl

import httpx
import yaml

from .polling import eventually

PATCH_TYPES = {
    "merge": "application/merge-patch+json",
    "json": "application/json-patch+json",
    "strategic": "application/strategic-merge-patch+json",
    "apply": "application/apply-patch+yaml",
}


class ApiError(AssertionError):
    """The API server refused a request. `eventually` retries it like any failed assertion."""

    def __init__(self, response):
        request = response.request
        super().__init__(f"{request.method} {request.url}: {response.status_code} {response.text}")
        self.status = response.status_code


class KubeClient:
    """Speaks as the one user of a JSON kubeconfig. Keyword arguments become query parameters.

    Wherever a `target` is taken, it is a path or an object with `apiVersion`, `kind` and
    `metadata`. Namespaced objects that name no namespace go to `default`.
    """

    def __init__(self, kubeconfig):
        self.kubeconfig = kubeconfig
        self._config = json.loads(kubeconfig.read_text())
        cluster = self._config["clusters"][0]["cluster"]
        self.url = cluster["server"]
        self.token = self._config["users"][0]["user"]["token"]
        authority = base64.b64decode(cluster["certificate-authority-data"]).decode()
        self.http = httpx.Client(
            base_url=self.url,
            verify=ssl.create_default_context(cadata=authority),
            headers={"Authorization": f"Bearer {self.token}"},
            timeout=60,
            trust_env=False,
        )
        self._resources = {}

    def close(self):
        self.http.close()

    def request(self, method, path, body=None, *, content_type="application/json", **params):
        response = self.http.request(
            method,
            path,
            content=None if body is None else json.dumps(body, default=str),
            headers={"Content-Type": content_type},
            params=params or None,
        )
        if response.is_error:
            raise ApiError(response)
        is_json = response.headers.get("Content-Type", "").startswith("application/json")
        return response.json() if is_json else response.text

    def get(self, target, **params):
        return self.request("GET", self.path(target), **params)

    def exists(self, target):
        try:
            self.get(target)
        except ApiError as error:
            if error.status != 404:
                raise
            return False
        return True

    def create(self, manifest, **params):
        return self.request("POST", self.collection(manifest), manifest, **params)

    def patch(self, target, patch, *, kind="merge", subresource="", **params):
        path = f"{self.path(target)}/{subresource}".rstrip("/")
        return self.request("PATCH", path, patch, content_type=PATCH_TYPES[kind], **params)

    def set_status(self, target, status):
        return self.patch(target, {"status": status}, subresource="status")

    def delete(self, target, *, grace=0, **params):
        """Delete an object or a collection at once. With `grace=None`, a pod ends gracefully."""
        options = {"gracePeriodSeconds": grace}
        return self.request("DELETE", self.path(target), options, **params)

    def apply(self, manifests, *, manager="tests", force=False):
        """Server-side apply YAML text, an object or a list of objects; return a list of results.

        A custom resource is being served by the time its definition has been applied.
        """
        if isinstance(manifests, str):
            manifests = filter(None, yaml.safe_load_all(manifests))
        elif isinstance(manifests, dict):
            manifests = [manifests]
        results = []
        for manifest in manifests:
            options = {"fieldManager": manager, "force": force, "fieldValidation": "Strict"}
            results.append(self.patch(manifest, manifest, kind="apply", **options))
            if manifest["kind"] == "CustomResourceDefinition":
                self._wait_served(manifest["spec"])
        return results

    def namespace(self, name=None):
        """Make sure that a namespace exists, by default a new one, and return its name."""
        name = name or f"test-{secrets.token_hex(4)}"
        manifest = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}
        self.apply(manifest, manager="tests-namespace")
        return name

    def kubeconfig_for(self, namespace, service_account, node=None):
        """Write a kubeconfig with an existing service account's rights, and return its path.

        With `node`, the token is bound to a new pod on that node, so it carries the node-name
        claim as a DaemonSet pod's token does. It stops working if that pod is deleted.
        """
        spec = {"expirationSeconds": 3600}
        if node:
            pod = self.create(_token_pod(namespace, service_account, node))["metadata"]
            reference = {"name": pod["name"], "uid": pod["uid"]}
            spec["boundObjectRef"] = {"apiVersion": "v1", "kind": "Pod", **reference}
        path = f"/api/v1/namespaces/{namespace}/serviceaccounts/{service_account}/token"
        config = copy.deepcopy(self._config)
        config["users"][0]["user"] = {
            "token": self.request("POST", path, {"spec": spec})["status"]["token"]
        }
        file = self.kubeconfig.with_name(f"kubeconfig-{secrets.token_hex(4)}")
        file.write_text(json.dumps(config))
        return file

    def path(self, target):
        if isinstance(target, str):
            return target
        return f"{self.collection(target)}/{target['metadata']['name']}"

    def collection(self, manifest):
        version, kind = manifest["apiVersion"], manifest["kind"]
        prefix = f"/apis/{version}" if "/" in version else f"/api/{version}"
        if (version, kind) not in self._resources:
            self._discover(prefix, version)
        resource = self._resources[version, kind]
        if resource["namespaced"]:
            prefix += f"/namespaces/{manifest['metadata'].get('namespace', 'default')}"
        return f"{prefix}/{resource['name']}"

    def _discover(self, prefix, version):
        for resource in self.get(prefix)["resources"]:
            if "/" not in resource["name"]:
                self._resources[version, resource["kind"]] = resource

    def _wait_served(self, definition):
        prefix = f"/apis/{definition['group']}/{definition['versions'][0]['name']}"
        plural = definition["names"]["plural"]

        def served():
            discovered = {resource["name"] for resource in self.get(prefix)["resources"]}
            return plural in discovered and self.get(f"{prefix}/{plural}", limit=1)

        eventually(served, what=f"{plural} to be served")


def _token_pod(namespace, service_account, node):
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"generateName": f"{service_account}-", "namespace": namespace},
        "spec": {
            "nodeName": node,
            "serviceAccountName": service_account,
            "tolerations": [{"operator": "Exists"}],
            "containers": [{"name": "main", "image": "example.com/pause"}],
        },
    }
