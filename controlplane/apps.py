from django.apps import AppConfig

from controlplane import tasks


class ControlPlane(AppConfig):
    name = "controlplane"

    def ready(self) -> None:
        tasks.load()
