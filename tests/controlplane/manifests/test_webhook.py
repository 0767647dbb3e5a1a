"""tests/e2e/test_quotas.py applies these to a real API server."""

import base64

import pytest

from tests.support.certificates import Certificate
from tests.support.manifests import manifests


def test_it_fails_open_quickly_and_spares_the_system_and_its_own_namespace(tmp_path):
    certificate, file = Certificate("hooks"), tmp_path / "both.pem"
    file.write_bytes((certificate.key + certificate.pem).replace(b"\n", b"\r\n"))

    (configuration,) = manifests(
        "webhook",
        "--cluster",
        "lab",
        "--service",
        "tools/hooks:8443",
        "--ca-file",
        file,
        "--data-dir",
        tmp_path,
    )

    (webhook,) = configuration["webhooks"]
    assert (webhook["failurePolicy"], webhook["timeoutSeconds"]) == ("Ignore", 3)
    assert {"kube-system", "tools"} < {
        *webhook["namespaceSelector"]["matchExpressions"][0]["values"]
    }
    assert webhook["clientConfig"]["service"]["path"] == "/hooks/lab/validate"
    assert base64.b64decode(webhook["clientConfig"]["caBundle"]) == certificate.pem


@pytest.mark.parametrize(
    "flags",
    [
        ["--url", "http://plain:1"],
        ["--service", "hooks"],
        ["--url=https://a", "--cluster", "prod.example.com"],
        ["--url=https://a", "--fail"],
        ["--url=https://a", "--ca-file", __file__],
    ],
)
def test_a_bad_value_or_an_abbreviated_flag_is_named(flags, capsys):
    with pytest.raises(SystemExit):
        manifests("webhook", "--cluster", "lab", *flags)

    assert flags[-1] in capsys.readouterr().err
