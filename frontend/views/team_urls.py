from django.urls import path

from frontend.views import team_forms, teams

# No team's name starts with a hyphen.
urlpatterns = [
    path("", teams.Teams.as_view(), name="teams"),
    path("-/new/", team_forms.add, name="add-team"),
    path("-/hours/", teams.device_hours, name="device-hours"),
    path("-/hours.csv", teams.export_device_hours),
    path("-/reservations/<id>/release/", team_forms.release, name="release-reservation"),
    path("<name>/", teams.TeamPage.as_view(), name="team"),
    path("<name>/edit/", team_forms.edit, name="edit-team"),
    path("<name>/delete/", team_forms.delete, name="delete-team"),
]
