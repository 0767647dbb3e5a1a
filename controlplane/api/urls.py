from django.urls import path, re_path
from rest_framework.routers import SimpleRouter

from controlplane.api import (
    admissions,
    bindings,
    chargeback,
    claims,
    clusters,
    configurations,
    files,
    findings,
    health,
    jobs,
    people,
    reference,
    simulations,
    utilisation,
    waiting,
)
from controlplane.api import history as records
from controlplane.api.fleet import dra, inventory, trends
from controlplane.api.teams import loans, reservations, teams

ROUTES = {
    "admissions": admissions.AdmissionRoutes,
    "audit": records.AuditRoutes,
    "bindings": bindings.BindingRoutes,
    "charges": teams.ChargeRoutes,
    "claims": claims.ClaimRoutes,
    "clusters": clusters.ClusterRoutes,
    "configurations": configurations.ConfigurationRoutes,
    "device-classes": dra.DeviceClassRoutes,
    "device-hours": chargeback.DeviceHourRoutes,
    "devices": inventory.DeviceRoutes,
    "files": files.FileRoutes,
    "findings": findings.FindingRoutes,
    "former-devices": health.FormerDeviceRoutes,
    "gaps": records.GapRoutes,
    "holdings": records.HoldingRoutes,
    "grants": people.GrantRoutes,
    "idle-gpus": utilisation.IdleGpuRoutes,
    "jobs": jobs.JobRoutes,
    "loans": loans.LoanRoutes,
    "map": trends.MapRoutes,
    "nodes": inventory.NodeRoutes,
    "overview": inventory.OverviewRoutes,
    "pods": inventory.PodRoutes,
    "pools": dra.PoolRoutes,
    "problems": clusters.ProblemRoutes,
    "prometheus": utilisation.PrometheusRoutes,
    "rates": chargeback.RateRoutes,
    "rejections": admissions.RejectionRoutes,
    "reservations": reservations.ReservationRoutes,
    "repairs": findings.RepairRoutes,
    "resource-claims": dra.ResourceClaimRoutes,
    "search": inventory.SearchRoutes,
    "service-records": health.ServiceRecordRoutes,
    "simulations": simulations.SimulationRoutes,
    "slots": inventory.SlotRoutes,
    "statements": chargeback.StatementRoutes,
    "teams": teams.TeamRoutes,
    "tokens": people.TokenRoutes,
    "trends": trends.TrendRoutes,
    "users": people.UserRoutes,
    "waiting": waiting.WaitingRoutes,
    "workloads": inventory.WorkloadRoutes,
}

router = SimpleRouter()
for prefix, routes in ROUTES.items():
    router.register(prefix, routes, basename=prefix)

app_name = "api"
urlpatterns = [
    *router.urls,
    path("docs/", reference.Reference.as_view(), name="reference"),
    path("schema/", reference.Schema.as_view(), name="schema"),
    re_path(r"^.+/$", reference.NoSuchRoute.as_view()),
]
