import pytest

from tests.support.bindings import PAIR, body, connect, finish, workload


class Stage:
    def __init__(self, api, cluster):
        self.api, self.cluster, self.namespace = api, cluster, cluster.namespace()

    def make(self, kind="Deployment", how="create", **options):
        self.kind, self.manifest = kind, workload(kind, namespace=self.namespace, **options)
        getattr(self.cluster, how)(self.manifest)
        return self.live()

    def live(self):
        return self.cluster.get(self.manifest)

    def body(self, roles=PAIR, **fields):
        return body(roles, kind=self.kind, namespace=self.namespace, **fields)

    def bind(self, roles=PAIR, **fields):
        response = self.api.post("bindings/", self.body(roles, **fields))
        assert response.status_code == 201, response.content
        self.binding = response.json()
        self.url = f"bindings/{self.binding['id']}/"

    def apply(self, **options):
        return finish(self.api, self.api.post(f"{self.url}apply/", options))

    def delete(self):
        return finish(self.api, self.api.delete(self.url))

    def pod_spec(self):
        spec = self.live()["spec"]
        return spec.get("jobTemplate", {"spec": spec})["spec"]["template"]["spec"]

    def env(self):
        return {each["name"]: each["value"] for each in self.pod_spec()["containers"][0]["env"]}

    def limits(self):
        return self.pod_spec()["containers"][0]["resources"].get("limits", {})

    def set_env(self, name, value):
        container = {"name": "app", "env": [{"name": name, "value": value}]}
        patch = {"spec": {"template": {"spec": {"containers": [container]}}}}
        self.cluster.patch(self.manifest, patch, kind="strategic", fieldManager="someone")


@pytest.fixture
def stage(robot, api, control_plane):
    connect(robot, control_plane)
    stage = Stage(api, control_plane)
    yield stage
    if control_plane.exists(stage.manifest):
        control_plane.delete(stage.manifest)
