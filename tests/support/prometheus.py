"""A real Prometheus, behind TLS and a password, that has scraped a GPU exporter's past."""

import json
import ssl
import time
from contextlib import contextmanager

import httpx

from .certificates import Certificate
from .processes import Process, free_port, program
from .stand_in import StandIn

PASSWORD = "s3cret"
HASHED = "$2b$04$QvCbB7n/6IUztpEUmn0wh.4fJQGHLQ7DvXRn8QnpTuM6FQiwnBFYK"


def series(name, labels, value_at, hours=6):
    """A sample every five minutes. `value_at(minutes ago)` gives None to leave one out."""
    named = ",".join(f"{key}={json.dumps(value)}" for key, value in labels.items())
    values = ((ago, value_at(ago)) for ago in range(hours * 60, -1, -5))
    now = time.time()
    return [
        f"{name}{{{named}}} {value} {(now - 60 * ago) * 1000:.0f}\n"
        for ago, value in values
        if value is not None
    ]


@contextmanager
def run_prometheus(folder, lines):
    """Gives the settings with which Slotboard can read it. The oldest sample must come first."""
    certificate, port = Certificate("localhost"), free_port()
    url, authority = f"https://localhost:{port}", certificate.pem.decode()
    web = {
        "basic_auth_users": {"reader": HASHED},
        "tls_server_config": {"cert_file": "tls", "key_file": "tls"},
    }
    with StandIn() as exporter:
        body, kind = "".join(lines).encode(), "text/plain; version=0.0.4"
        exporter.script("/metrics", lambda request: request.answer(body, Content_Type=kind))
        target = {"targets": [f"127.0.0.1:{exporter.server_port}"]}
        job = {"job_name": "dcgm", "scrape_interval": "5s", "static_configs": [target]}
        (folder / "config").write_text(json.dumps({"scrape_configs": [job]}))
        (folder / "tls").write_bytes(certificate.pem + certificate.key)
        (folder / "web").write_text(json.dumps(web))
        command = [program("prometheus"), "--config.file=config", "--web.config.file=web"]
        command += [f"--web.listen-address=127.0.0.1:{port}"]
        process = Process("prometheus", command, folder / "log", cwd=folder)
        trust = ssl.create_default_context(cadata=authority)
        try:
            with httpx.Client(verify=trust, auth=("reader", PASSWORD), trust_env=False) as client:
                process.wait_for(
                    "a scrape",
                    lambda: '"dcgm"' in client.get(f"{url}/api/v1/query?query=up").text,
                    retry_on=[httpx.TransportError],
                )
            yield {
                "url": url,
                "username": "reader",
                "password": PASSWORD,
                "ca_certificate": authority,
            }
        finally:
            process.kill()
