"""Teams and admission reviews, in the test's own process."""

from datetime import timedelta

import msgspec
from django.utils import timezone

from controlplane.hooks import webhook
from devices.access import SYSTEM
from devices.models import RoleGrant, UsageRecord
from devices.teams.queries.listings import TEAMS
from devices.teams.services import edits as teams


def add_team(name, limits=None, *namespaces, cluster="lab", **fields):
    """By default it owns the namespace of its own name."""
    places = [(cluster, namespace) for namespace in namespaces or [name]]
    return teams.create(SYSTEM, teams.Draft(name, namespaces=places, limits=limits or {}, **fields))


def usage_of(name):
    return TEAMS.get(SYSTEM, name).usage


def held_for(hours):
    """As if all that is held now had been for so long."""
    since = timezone.now() - timedelta(hours=hours)
    UsageRecord.objects.filter(until=None).update(since=since, unbooked_since=since)


def member_of(team, role, api_as):
    """An API client whose only role is in that team."""
    api = api_as(role)
    RoleGrant.objects.filter(user=api.user).update(team=team)
    return api


def review_of(pod, *, old=None, **request):
    operation = {"operation": "UPDATE", "oldObject": old} if old else {"operation": "CREATE"}
    request = {"uid": "call", "namespace": pod["metadata"]["namespace"], "object": pod} | request
    return {
        "apiVersion": "admission.k8s.io/v1",
        "kind": "AdmissionReview",
        "request": operation | request,
    }


def admit(fleet, pod, **request):
    """The webhook's `response`."""
    body = msgspec.json.encode(review_of(pod, **request))
    return webhook.validate(fleet.cluster, body)["response"]
