from django.urls import include, path

urlpatterns = [
    path("api/v1/", include("controlplane.api.urls")),
    path("", include("frontend.accounts.urls")),
    path("", include("frontend.urls")),
]
