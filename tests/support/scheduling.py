"""A server with its hooks on, and the stock scheduler configured as Slotboard prints it."""

import ssl
from contextlib import ExitStack, contextmanager

import httpx

from .certificates import Certificate
from .control_plane import start_scheduler
from .fleet import GPU
from .manifests import agent_kubeconfig, manifests
from .polling import eventually
from .processes import free_port
from .slotboard import Agent, Server


class Extended:
    """`with Extended(cluster, folder) as stage`: the printed rights, and mutual TLS."""

    def __init__(self, cluster, folder):
        self.cluster, self.folder = cluster, folder
        self.url = f"https://localhost:{free_port()}"
        self._own, self._client = folder / "hooks.pem", folder / "client.pem"
        for file, name in ((self._own, "localhost"), (self._client, "scheduler")):
            certificate = Certificate(name)
            file.write_bytes(certificate.pem + certificate.key)

    def __enter__(self):
        self.cluster.apply(manifests("access", "--allow-writes"))
        account = self.cluster.kubeconfig_for("slotboard", "slotboard-access")
        flags = [
            "--allow-writes",
            "--hooks-bind",
            self.url.replace("https://localhost", "127.0.0.1"),
        ]
        flags += ["--hooks-cert", self._own, "--hooks-key", self._own]
        flags += ["--hooks-client-ca", self._client]
        with ExitStack() as running:
            for node in getattr(self.cluster, "nodes", ()):
                running.enter_context(Agent(node, agent_kubeconfig(self.cluster, node.name)))
            self.server = running.enter_context(Server(*flags, kubeconfig=account))
            self.name = self.server.wait_synced()[0]["name"]
            tls = ssl.create_default_context(cafile=self._own)
            tls.load_cert_chain(self._client)
            base = f"{self.url}/hooks/{self.name}/scheduler/"
            hooks = httpx.Client(base_url=base, verify=tls, trust_env=False, timeout=60)
            self.hooks = running.enter_context(hooks)
            self._running = running.pop_all()
        return self

    def __exit__(self, *details):
        self._running.__exit__(*details)

    def printed(self, *flags):
        way = ["--cluster", self.name, "--url", self.url, "--ca-file", self._own]
        return manifests("scheduler", *way, *flags)

    @contextmanager
    def scheduler(self, *flags, extender=True, resource=GPU, without=None):
        pair = ["--client-cert", self._client, self._client]
        (printed,) = self.printed("--resource", resource, *pair, *flags)
        del printed["clientConnection"]
        printed["extenders"][0].pop(without, None)
        process = start_scheduler(self.cluster, self.folder, printed if extender else {})
        try:
            yield process
        finally:
            process.kill()

    def free(self, resource=GPU):
        nodes = self.server.results("nodes/")
        return {n["name"]: n["resources"].get(resource, {}).get("free") for n in nodes}

    def wait_until_free(self, count):
        """Until every agent is heard from, and every node has that many GPUs free."""

        def idle():
            nodes = self.server.results("nodes/")
            assert all(n["resources"][GPU]["largest_request"] for n in nodes)
            assert set(self.free().values()) == {count}, self.free()
            return True

        eventually(idle, retry_on=[KeyError], timeout=120)


def gpu_pod(name, gpus, *, namespace="default", resource=GPU, **spec):
    limits = {"cpu": 1, "memory": "1Gi", resource: gpus}
    container = {"name": "app", "image": "pause", "resources": {"limits": limits}}
    spec = {"containers": [container], "terminationGracePeriodSeconds": 1} | spec
    metadata = {"name": name, "namespace": namespace}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}
