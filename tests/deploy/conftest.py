import json
import subprocess

import pytest
import yaml

from tests.support import ROOT
from tests.support.processes import program
from tests.support.slotboard import clean_environment

CHART = ROOT / "deploy/helm/slotboard"
NAMESPACE = "slotboard-system"


class Helm:
    def __init__(self, home):
        self._home = home

    def run(self, *arguments, values=None, cluster=None, namespace=NAMESPACE):
        command = [program("helm"), *arguments, f"--namespace={namespace}"]
        command += ["--values=-"] if values else []
        env = clean_environment(
            self._home, KUBECONFIG=cluster.kubeconfig if cluster else "/dev/null"
        )
        ended = subprocess.run(
            command, input=json.dumps(values), env=env, capture_output=True, text=True
        )
        assert ended.returncode == 0, ended.stderr
        return ended.stdout

    def render(self, values=None, **options):
        """The chart's objects, by kind and name."""
        text = self.run("template", "slotboard", CHART, values=values, **options)
        return by_name(filter(None, yaml.safe_load_all(text)))

    def install(self, cluster, values=None, chart=CHART, **options):
        flags = ["--install", "--create-namespace", "--reset-values"]
        self.run("upgrade", "slotboard", chart, *flags, values=values, cluster=cluster, **options)


def by_name(objects):
    return {(each["kind"], each["metadata"]["name"]): each for each in objects}


@pytest.fixture(scope="session")
def helm(tmp_path_factory):
    return Helm(tmp_path_factory.mktemp("helm"))
