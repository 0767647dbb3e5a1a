"""The address of every page, in the sidebar's order. Those of accounts are in accounts/urls.py."""

from django.urls import path

from frontend.views import (
    chargeback,
    claims,
    exports,
    findings,
    health,
    simulations,
    utilisation,
    waiting,
)
from frontend.views import history as records
from frontend.views.bindings import editor as binding_editor
from frontend.views.bindings import pages as bindings
from frontend.views.bindings.fleet import bind_fleet
from frontend.views.clusters import admin as cluster_admin
from frontend.views.clusters import pages as clusters
from frontend.views.configurations import editor as configuration_editor
from frontend.views.configurations import pages as configurations
from frontend.views.fleet import aliases as device_labels
from frontend.views.fleet import devices, dra, nodes, workloads
from frontend.views.overview import fleet, search
from frontend.views.overview import pages as overview
from frontend.views.teams import forms as team_forms
from frontend.views.teams import loans
from frontend.views.teams import pages as teams

urlpatterns = [
    path("", overview.Overview.as_view(), name="overview"),
    path("map/", fleet.Map.as_view(), name="map"),
    path("trends/", fleet.Trends.as_view(), name="trends"),
    path("search/", search.results, name="search"),
    path("search/suggestions/", search.results, {"template": "search/_suggestions.html"}),
    path("search/resources/", search.resources),
    path("waiting/", waiting.WaitingList.as_view(), name="waiting"),
    path("waiting/<slug:id>/", waiting.WaitPage.as_view(), name="wait"),
    path("findings/", findings.Findings.as_view(), name="findings"),
    path("findings/repairs/", findings.Repairs.as_view(), name="repairs"),
    path("findings/service/", health.ServiceRecords.as_view(), name="service-records"),
    path("findings/service/<id>/keep-off/", health.keep_off, name="keep-off"),
    path("findings/service/<id>/rule.yaml", health.taint_rule, name="taint-rule"),
    path("findings/<id>/", findings.FindingPage.as_view(), name="finding"),
    # Inventory
    path("nodes/", nodes.Nodes.as_view(), name="nodes"),
    path("nodes.csv", exports.nodes),
    path("nodes/<cluster>/<name>/", nodes.NodePage.as_view(), name="node"),
    path("devices/", devices.Devices.as_view(), name="devices"),
    path("devices.csv", exports.devices),
    path("devices/<id>/", devices.DevicePage.as_view(), name="device"),
    path("devices/<id>/label/", device_labels.edit_label, name="device-label"),
    path("devices/<id>/service/", health.mark, name="device-service"),
    path("workloads/", workloads.Workloads.as_view(), name="workloads"),
    path("workloads.csv", exports.workloads),
    path("workloads/<cluster>/<namespace>/<name>/", workloads.PodPage.as_view(), name="pod"),
    path("configurations/", configurations.Configurations.as_view(), name="configurations"),
    path("configurations.csv", exports.configurations),
    path("configurations/new/", configuration_editor.create, name="configuration-new"),
    path("configurations/<id>/edit/", configuration_editor.edit, name="configuration-edit"),
    path("configurations/<id>/delete/", configuration_editor.delete, name="configuration-delete"),
    path("dra/", dra.Dra.as_view(), name="dra"),
    path("idle-gpus/", utilisation.IdleGpus.as_view(), name="idle-gpus"),
    path("idle-gpus.csv", exports.idle_gpus),
    # Allocation
    path("simulate/", simulations.simulate, name="simulate"),
    path("simulate/<slug:id>/", simulations.SimulationPage.as_view(), name="simulation"),
    path("simulate/<slug:id>/cancel/", simulations.cancel, name="cancel-simulation"),
    path("bindings/", bindings.Bindings.as_view(), name="bindings"),
    path("bindings.yaml", bindings.export, name="bindings-export"),
    path("bindings/import/", bindings.import_documents, name="bindings-import"),
    path("bindings/new/", binding_editor.pick_workload, name="binding-pick"),
    path(
        "bindings/new/<cluster>/<namespace>/<kind>/<name>/",
        binding_editor.BindingEditor.as_view(),
        name="binding-new",
    ),
    path("bindings/fleet/<cluster>/<namespace>/<kind>/<name>/", bind_fleet, name="binding-fleet"),
    path("bindings/<id>/", bindings.BindingPage.as_view(), name="binding"),
    path("bindings/<id>/edit/", binding_editor.BindingEditor.as_view(), name="binding-edit"),
    path("bindings/<id>/apply/", bindings.apply, name="binding-apply"),
    path("bindings/<id>/delete/", bindings.delete, name="binding-delete"),
    path("bindings/<id>/patch/", bindings.patch, name="binding-patch"),
    path("teams/", teams.Teams.as_view(), name="teams"),
    path("teams/-/new/", team_forms.add, name="add-team"),  # No team's name starts with a hyphen.
    path("teams/-/hours/", chargeback.device_hours, name="device-hours"),
    path("teams/-/hours.csv", exports.device_hours),
    path("teams/-/reservations/<id>/release/", team_forms.release, name="release-reservation"),
    path("teams/-/loans/<slug:id>/end/", loans.end, name="end-loan"),
    path("teams/<name>/lend/", loans.add, name="add-loan"),
    path("teams/<name>/", teams.TeamPage.as_view(), name="team"),
    path("teams/<name>/edit/", team_forms.edit, name="edit-team"),
    path("teams/<name>/delete/", team_forms.delete, name="delete-team"),
    path("statements/", chargeback.StatementPage.as_view(), name="statements"),
    path("statements/<slug:month>.csv", exports.statement),
    path("statements/<slug:month>/", chargeback.StatementPage.as_view(), name="statement"),
    path("statements/<slug:month>/close/", chargeback.close, name="close-month"),
    path(
        "statements/<slug:month>/reopen/", chargeback.close, {"reopen": True}, name="reopen-month"
    ),
    path("rates/", chargeback.Rates.as_view(), name="rates"),
    path("rates/<slug:id>/delete/", chargeback.delete_rate, name="delete-rate"),
    path("claims/", claims.Claims.as_view(), name="claims"),
    path("claims/<slug:id>/", claims.ClaimPage.as_view(), name="claim"),
    # Records
    path("history/", records.History.as_view(), name="history"),
    path("audit/", records.Audit.as_view(), name="audit"),
    # System
    path("clusters/", clusters.Clusters.as_view(), name="clusters"),
    path("clusters/add/", cluster_admin.add, name="add-cluster"),
    path("clusters/<slug:name>/manage/", cluster_admin.Manage.as_view(), name="manage-cluster"),
    path(
        "clusters/<slug:name>/credential/",
        cluster_admin.replace_credential,
        name="cluster-credential",
    ),
    path("clusters/<slug:name>/prometheus/", utilisation.connect, name="cluster-prometheus"),
]
