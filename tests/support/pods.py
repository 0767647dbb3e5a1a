"""Runs a pod template's container without a container engine, in a bubblewrap sandbox.

It gets the template's command, arguments, variables, service account, user, mounts and read-only
root. In place of its image it gets this checkout, and in place of its own network, loopback ports.
"""

import base64
import json
import re
import signal
import sys
from pathlib import Path

import httpx

from . import ROOT
from .processes import Process, free_port, program
from .slotboard import Program

ENTRY_POINTS = {"slotboard": "controlplane", "slotboard-agent": "controlplane.agent"}
IMAGE = ["/usr", "/bin", "/lib", "/lib64", "/etc", sys.base_prefix, sys.prefix, ROOT]
ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount"


class Pod(Program):
    """`with Pod(cluster, deployment) as pod`; also a DaemonSet or a Job.

    `host` maps host paths and claims' names to folders, and `ports` the container's to ours.
    """

    stop_signal = signal.SIGKILL  # Bubblewrap passes on no other.

    def __init__(self, cluster, workload, *extra, node=None, host=None, ports=None):
        self._cluster, self._extra, self._node, self._host = cluster, extra, node, host or {}
        self._name, self._namespace = (workload["metadata"][key] for key in ("name", "namespace"))
        self._spec = workload["spec"]["template"]["spec"]
        [self._container] = self._spec["containers"]
        self._named = {p["name"]: p["containerPort"] for p in self._container.get("ports", ())}
        self._ports = {port: free_port() for port in self._named.values()} | (ports or {})

    def url(self, port="http"):
        return f"http://127.0.0.1:{self._ports[self._named[port]]}"

    def start(self):
        env = self._environment()
        security = self._spec.get("securityContext", {}) | self._container["securityContext"]
        [name], arguments = self._container["command"], self._container["args"]
        command = [
            *(program("bwrap"), "--unshare-user", "--unshare-pid", "--die-with-parent"),
            *("--uid", security["runAsUser"], "--cap-drop", "ALL", "--dev", "/dev"),
            *("--proc", "/proc", *self._mounts()),
            *(word for path in IMAGE for word in ("--ro-bind-try", path, path)),
            *(["--remount-ro", "/"] if security["readOnlyRootFilesystem"] else []),
            *("--chdir", ROOT, sys.executable, "-m", ENTRY_POINTS[name]),
            *(self._expand(argument, env) for argument in arguments),
            *self._extra,
        ]
        self.process = Process(self._name, command, self.folder / "log", env=env)

    def wait_ready(self):
        """Wait until it passes each of its probes."""
        for kind in ("startupProbe", "livenessProbe", "readinessProbe"):
            probe = self._container[kind]["httpGet"]
            url = self.url(probe["port"]) + probe["path"]
            self.process.wait_for(
                kind,
                lambda url=url: httpx.get(url, timeout=60, trust_env=False).status_code == 200,
                retry_on=[httpx.TransportError],
            )

    def _expand(self, argument, env):
        argument = re.sub(r"\$\((\w+)\)", lambda match: env[match[1]], argument)
        return re.sub(
            r"=:(\d+)$", lambda match: f"=127.0.0.1:{self._ports[int(match[1])]}", argument
        )

    def _environment(self):
        server = httpx.URL(self._cluster.url)
        env = {"KUBERNETES_SERVICE_HOST": server.host, "KUBERNETES_SERVICE_PORT": str(server.port)}
        env["HOME"] = "/"
        for source in self._container.get("envFrom", ()):
            env |= self._secret(source["secretRef"]["name"])
        fields = {"spec.nodeName": self._node, "status.hostIP": "127.0.0.1"}
        for variable in self._container["env"]:
            field = variable.get("valueFrom", {}).get("fieldRef", {}).get("fieldPath")
            env[variable["name"]] = fields[field] if field else variable["value"]
        return env

    def _mounts(self):
        volumes = {volume["name"]: self._volume(volume) for volume in self._spec["volumes"]}
        for mount in self._container["volumeMounts"]:
            how = "--ro-bind" if mount.get("readOnly") else "--bind"
            yield from (how, volumes[mount["name"]], mount["mountPath"])
        if self._spec.get("automountServiceAccountToken", True):
            yield from ("--ro-bind", self._files("account", self._account()), ACCOUNT)

    def _volume(self, volume):
        match volume:
            case {"hostPath": {"path": name}} | {"persistentVolumeClaim": {"claimName": name}}:
                return Path(self._host[name])
            case {"secret": {"secretName": name}}:
                return self._files(volume["name"], self._secret(name))
        assert "emptyDir" in volume, volume
        return self._files(volume["name"], {})

    def _account(self):
        account = self._spec["serviceAccountName"]
        file = self._cluster.kubeconfig_for(self._namespace, account, self._node)
        config = json.loads(file.read_text())
        authority = base64.b64decode(config["clusters"][0]["cluster"]["certificate-authority-data"])
        return {"token": config["users"][0]["user"]["token"], "ca.crt": authority.decode()}

    def _secret(self, name):
        data = self._cluster.get(f"/api/v1/namespaces/{self._namespace}/secrets/{name}")["data"]
        return {key: base64.b64decode(value).decode() for key, value in data.items()}

    def _files(self, name, files):
        folder = self.folder / name
        folder.mkdir(exist_ok=True)
        for file, text in files.items():
            (folder / file).write_text(text)
        return folder
