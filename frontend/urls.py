from django.urls import URLPattern, URLResolver, include, path

urlpatterns: list[URLPattern | URLResolver] = [
    path("", include("frontend.views.inventory_urls")),
    path("", include("frontend.views.cluster_admin")),
    path("", include("frontend.views.utilisation")),
    path("", include("frontend.views.simulations")),
    path("", include("frontend.views.records")),
    path("findings/", include("frontend.views.findings")),
    path("", include("frontend.views.bindings")),
    path("", include("frontend.views.configuration_editor")),
    path("", include("frontend.views.device_labels")),
    path("", include("frontend.views.claims")),
    path("teams/", include("frontend.views.team_urls")),
]
