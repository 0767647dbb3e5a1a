"""A real etcd and API server on loopback ports, with no kubelets."""

import base64
import json
import secrets
import shutil
import subprocess

import httpx
import pytest

from .kube import KubeClient
from .processes import Process, free_port, program, short_folder


class ControlPlane(KubeClient):
    """A private control plane, with RBAC on: `with ControlPlane() as cluster: ...`.

    `flags` are further API server flags. `cert` and `key` are a self-signed pair for 127.0.0.1,
    which a webhook may use too.
    """

    def __init__(self, *, scheduler=False, controller_manager=False, flags=()):
        self._scheduler, self._controller_manager = scheduler, controller_manager
        self._flags = flags
        self.processes = {}

    def __enter__(self):
        self.folder = short_folder("control-plane")
        self.cert, self.key = self.folder / "tls.crt", self.folder / "tls.key"
        self.port, self.etcd_url = free_port(), f"http://127.0.0.1:{free_port()}"
        try:
            super().__init__(self._write_credentials())
            self._start_etcd()
            self.start()
            if self._scheduler:
                self.start_scheduler()
            if self._controller_manager:
                self.start_controller_manager()
        except BaseException:
            self._clean_up()
            raise
        return self

    def __exit__(self, *_):
        self.close()
        self._clean_up()

    def start(self):
        """Start the API server, on the same port and etcd as before, and wait until it serves."""
        server = self._run(
            "kube-apiserver",
            f"--etcd-servers={self.etcd_url}",
            f"--secure-port={self.port}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            f"--tls-cert-file={self.cert}",
            f"--tls-private-key-file={self.key}",
            f"--token-auth-file={self.folder / 'tokens.csv'}",
            "--authorization-mode=RBAC",
            "--service-account-issuer=https://slotboard.invalid",
            f"--service-account-key-file={self.cert}",
            f"--service-account-signing-key-file={self.key}",
            "--service-cluster-ip-range=10.96.0.0/24",
            "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
            "--allow-privileged",
            *self._flags,
        )
        paths = ("/readyz", "/api/v1/namespaces/default", "/api/v1/namespaces/kube-system")
        server.wait_for(
            "the API server",
            lambda: all(self.get(path) for path in paths),
            timeout=180,
            retry_on=[httpx.TransportError],
        )

    def stop(self):
        """Kill the API server, as a crash would. etcd keeps running."""
        self.processes.pop("kube-apiserver").kill()

    def restart(self):
        self.stop()
        self.start()

    def compact(self):
        """Make etcd forget its history, so that older resource versions answer 410.

        The API server's watch cache keeps a history of its own: restart it too, or run it with
        `flags=["--watch-cache=false"]`.
        """
        with httpx.Client(base_url=f"{self.etcd_url}/v3/kv/", trust_env=False, timeout=60) as etcd:
            # Two writes, since a watch may still resume from the revision before the compacted one.
            marker = {"key": base64.b64encode(b"compaction").decode()}
            for _ in range(2):
                revision = etcd.post("put", json=marker).json()["header"]["revision"]
            body = {"revision": revision, "physical": True}
            etcd.post("compaction", json=body).raise_for_status()

    def start_scheduler(self, *flags, **configuration):
        """Start or replace the scheduler; keywords are KubeSchedulerConfiguration fields."""
        if running := self.processes.pop("kube-scheduler", None):
            running.kill()
        self.processes["kube-scheduler"] = start_scheduler(self, self.folder, configuration, flags)

    def _start_etcd(self):
        peer = f"http://127.0.0.1:{free_port()}"
        self._run(
            "etcd",
            f"--data-dir={self.folder / 'etcd'}",
            f"--listen-client-urls={self.etcd_url}",
            f"--advertise-client-urls={self.etcd_url}",
            f"--listen-peer-urls={peer}",
            f"--initial-advertise-peer-urls={peer}",
            f"--initial-cluster=default={peer}",
            "--unsafe-no-fsync",
            f"--quota-backend-bytes={8 << 30}",
        )

    def start_controller_manager(self, controllers="*,-node-lifecycle-controller"):
        """No kubelet renews these nodes' leases, so the lifecycle controller would taint them."""
        self._run(
            "kube-controller-manager",
            f"--kubeconfig={self.kubeconfig}",
            "--leader-elect=false",
            "--secure-port=0",
            f"--service-account-private-key-file={self.key}",
            f"--root-ca-file={self.cert}",
            f"--flex-volume-plugin-dir={self.folder / 'volume-plugins'}",
            f"--controllers={controllers}",
        )

    def _run(self, name, *arguments):
        log = self.folder / f"{name}.log"
        self.processes[name] = Process(name, [program(name), *arguments], log)
        return self.processes[name]

    def _write_credentials(self):
        request = (
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 30"
            " -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
        )
        command = [program("openssl"), *request.split(), "-keyout", self.key, "-out", self.cert]
        subprocess.run(command, check=True, capture_output=True)
        token = secrets.token_hex(16)
        (self.folder / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
        cluster = {
            "server": f"https://127.0.0.1:{self.port}",
            "certificate-authority-data": base64.b64encode(self.cert.read_bytes()).decode(),
        }
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "admin", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "admin"}}],
            "current-context": "test",
        }
        kubeconfig = self.folder / "kubeconfig"
        kubeconfig.write_text(json.dumps(config, indent=2))
        return kubeconfig

    def _clean_up(self):
        for process in self.processes.values():
            process.kill()
        shutil.rmtree(self.folder)


def start_scheduler(cluster, folder, configuration, flags=()):
    """Run kube-scheduler against a control plane or a lab. The caller kills the process."""
    file = folder / "scheduler.json"
    base = {
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        "clientConnection": {"kubeconfig": str(cluster.kubeconfig)},
        "leaderElection": {"leaderElect": False},
    }
    file.write_text(json.dumps(base | configuration))
    command = [program("kube-scheduler"), f"--config={file}", "--secure-port=0", *flags]
    return Process("kube-scheduler", command, folder / "kube-scheduler.log")


@pytest.fixture(scope="session")
def control_plane():
    """One control plane for the whole run. Use names of your own, and delete what you create.

    A test that restarts the server, or needs a resource to be absent, takes a private one.
    """
    with ControlPlane() as cluster:
        yield cluster
