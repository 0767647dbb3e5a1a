"""A real Alertmanager, behind a password."""

import json

import httpx

from .processes import Process, free_port, program
from .prometheus import HASHED, PASSWORD


class Alertmanager:
    """`with Alertmanager(folder) as receiver`. It keeps its port, and no alerts, when restarted."""

    def __init__(self, folder):
        self.folder, self.port = folder / "alertmanager", free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.url_with_password = f"http://sender:{PASSWORD}@127.0.0.1:{self.port}"

    def __enter__(self):
        self.folder.mkdir()
        route = {"route": {"receiver": "nobody"}, "receivers": [{"name": "nobody"}]}
        (self.folder / "config").write_text(json.dumps(route))
        (self.folder / "web").write_text(json.dumps({"basic_auth_users": {"sender": HASHED}}))
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self):
        command = [program("alertmanager"), "--config.file=config", "--web.config.file=web"]
        command += [f"--web.listen-address=127.0.0.1:{self.port}", "--storage.path=data"]
        command += ["--cluster.listen-address="]
        self.process = Process("alertmanager", command, self.folder / "log", cwd=self.folder)
        self.process.wait_for(
            "Alertmanager", lambda: self.alerts() == [], retry_on=[httpx.TransportError]
        )

    def stop(self):
        self.process.kill()

    def alerts(self, **labels):
        """Those that fire, and have these labels."""
        url, auth = f"{self.url}/api/v2/alerts", ("sender", PASSWORD)
        listed = httpx.get(url, auth=auth, trust_env=False).raise_for_status().json()
        return [alert for alert in listed if labels.items() <= alert["labels"].items()]
