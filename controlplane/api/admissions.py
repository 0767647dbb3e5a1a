"""What a kubelet would do with a pod, and what kubelets have refused."""

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from controlplane.api.core.views import ReadRoutes, Routes
from devices.admissions.queries import REJECTIONS, verdict_on
from devices.topology import Verdict

POD_HELP = "A Pod, or anything with a pod template: as an object, or as YAML or JSON text."
WORKLOAD_HELP = "NAME or KIND/NAME, if `pod` holds several workloads."


class AdmissionQuestion(serializers.Serializer):
    cluster = serializers.CharField(default="", allow_blank=True)
    node = serializers.CharField()
    pod = serializers.JSONField(help_text=POD_HELP)
    workload = serializers.CharField(default="", allow_blank=True, help_text=WORKLOAD_HELP)


class AdmissionRoutes(Routes):
    @extend_schema(request=AdmissionQuestion, responses={200: Verdict})
    def create(self, request: Request) -> Response:
        """Whether a node's kubelet would admit a pod now, and why. It changes nothing."""
        return Response(verdict_on(self.viewer, **self.body(AdmissionQuestion)))


class RejectionRoutes(ReadRoutes):
    """Pods that kubelets have refused, newest first, each with its explanation."""

    listing = REJECTIONS
