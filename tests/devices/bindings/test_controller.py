import pytest

from devices.bindings.rules.controller import REPLACED, Controller
from devices.bindings.rules.fields import nest
from tests.support.bindings import workload


@pytest.mark.parametrize(
    ("metadata", "tool"),
    [
        ({}, ""),
        ({"labels": {"app.kubernetes.io/instance": "drive"}}, ""),
        ({"labels": {"app.kubernetes.io/managed-by": "Helm"}}, "Helm"),
        (
            {"labels": {"helm.toolkit.fluxcd.io/name": "x", "meta.helm.sh/release-name": "x"}},
            "Flux",
        ),
        ({"managedFields": [{"manager": "argocd-controller"}]}, "Argo CD"),
        (
            {"ownerReferences": [{"kind": "Robot", "name": "r", "controller": True}]},
            "the operator of Robot r",
        ),
    ],
)
def test_the_tool_that_owns_a_workload_is_recognised(metadata, tool):
    assert Controller(workload() | {"metadata": metadata}).managed_by == tool


@pytest.mark.parametrize("text", ["left,right", " left, right ,left", '["left", "right"]'])
def test_declared_roles_are_read_as_people_write_them(text):
    metadata = {"annotations": {"slotboard.dev/roles": text}}

    assert Controller(workload() | {"metadata": metadata}).declared_roles == ["left", "right"]


@pytest.mark.parametrize("note", ["{", "[1]", '[{"path":["spec"],"value":1,"manager":"x"}]'])
def test_a_note_of_fields_that_are_not_ours_restores_nothing(note):
    assert Controller(nest({REPLACED: note}, workload())).replaced == {}
