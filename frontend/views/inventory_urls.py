from django.urls import path

from frontend.views import (
    clusters,
    configurations,
    devices,
    dra,
    exports,
    nodes,
    overview,
    search,
    workloads,
)

urlpatterns = [
    path("", overview.Overview.as_view(), name="overview"),
    path("nodes/", nodes.Nodes.as_view(), name="nodes"),
    path("nodes.csv", exports.nodes),
    path("nodes/<cluster>/<name>/", nodes.NodePage.as_view(), name="node"),
    path("devices/", devices.Devices.as_view(), name="devices"),
    path("devices.csv", exports.devices),
    path("devices/<id>/", devices.DevicePage.as_view(), name="device"),
    path("workloads/", workloads.Workloads.as_view(), name="workloads"),
    path("workloads.csv", exports.workloads),
    path("workloads/<cluster>/<namespace>/<name>/", workloads.PodPage.as_view(), name="pod"),
    path("configurations/", configurations.Configurations.as_view(), name="configurations"),
    path("configurations.csv", exports.configurations),
    path("dra/", dra.Dra.as_view(), name="dra"),
    path("clusters/", clusters.Clusters.as_view(), name="clusters"),
    path("search/", search.results, name="search"),
    path("search/suggestions/", search.results, {"template": "search/_suggestions.html"}),
    path("search/resources/", search.resources),
]
