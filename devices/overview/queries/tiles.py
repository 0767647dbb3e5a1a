"""The fleet map's tiles: each node's devices, one by one."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from operator import itemgetter
from typing import Any

from devices import models
from devices.access.teams import owning_teams, team_names
from devices.chunks import grouped
from devices.core.listing import Row
from devices.core.reading import RESTS_ON, Reading
from devices.fleet.queries.gpu_use import measured_slots
from devices.fleet.queries.service import out_of_service
from devices.fleet.queries.slots import visible_slots
from devices.inventory.slots import PINNED_CPUS, AgentState, DeviceSource, SlotState
from devices.overview.queries.shades import TEAM, Colour, Seen, Shade, of_device

MAX_COUNTED = 64  # cells for one resource of a node that has no agent


class Cell(Row, frozen=True):
    """One device. `gpus` is how much of a whole GPU it is, and 0 for any other kind."""

    shade: str
    gpus: float


class Tile(Row, frozen=True):
    node: str
    cluster: str
    ready: bool
    unschedulable: bool
    models: list[str]
    cells: list[Cell]


def team_shades(reading: Reading) -> dict[tuple[int, str], str]:
    """By cluster and namespace. A viewer learns the names of only their own teams."""
    seen = set(team_names(reading.viewer))
    return {
        place: TEAM + team if team in seen else Shade.OTHER_TEAM
        for place, team in owning_teams().items()
    }


def tiles_of(reading: Reading, nodes: Sequence[Any], colour: Colour, model: str) -> list[Tile]:
    """In the order of `nodes`. With a `model`, only its GPUs are drawn."""
    cells: defaultdict[tuple[int, str], list[tuple[str, Cell]]] = defaultdict(list)
    for place, its_model, cell in (
        *_listed(reading, nodes, colour),
        *_counted(reading, nodes, colour),
    ):
        if model in ("", its_model):
            cells[place].append((its_model, cell))
    return [
        Tile(
            node=node.name,
            cluster=reading.cluster_names[node.cluster_id],
            ready=node.ready,
            unschedulable=node.unschedulable,
            models=sorted({name for name, _ in cells[node.cluster_id, node.name] if name}),
            cells=sorted(
                (c for _, c in cells[node.cluster_id, node.name]), key=lambda c: not c.gpus
            ),
        )
        for node in nodes
    ]


Placed = Iterator[tuple[tuple[int, str], str, Cell]]  # its node, its model, and the cell


def _listed(reading: Reading, nodes: Sequence[Any], colour: Colour) -> Placed:
    attached = models.Attachment.objects.filter(
        node__in={node.name for node in nodes}, cluster__in={node.cluster_id for node in nodes}
    ).order_by()
    reached = grouped(attached.values_list("device", "cluster", "node"), itemgetter(0))
    slots = visible_slots(reading).filter(device__in=attached.values("device"))
    rows = slots.values_list(
        "device", "shown", "stale", "source", "device__gpu_model", "device__gpus"
    )
    marked = set(out_of_service().values_list("pk", flat=True))
    closer: dict[str, str] = {}
    if colour == Colour.USE:
        closer = {slot.device_id: slot.use for slot in measured_slots(reading)}
    elif colour == Colour.TEAM:
        teams = team_shades(reading)
        held = models.Sighting.objects.filter(slot__device__in=attached.values("device"))
        holders = held.exclude(namespace="").values_list("slot__device", "cluster", "namespace")
        closer = {
            pk: teams.get((cluster_id, name), "") for pk, cluster_id, name in holders.reverse()
        }
    for pk, own in grouped(rows, itemgetter(0)).items():
        *_, source, model, gpus = own[0]
        for _, cluster_id, node in reached.get(pk, ()):
            stale = any(row[2] for row in own) or bool(reading.lapses(cluster_id, RESTS_ON[source]))
            seen = Seen([row[1] for row in own], stale, pk in marked, closer.get(pk, ""))
            yield (cluster_id, node), model, Cell(of_device(seen, colour), gpus)


def _counted(reading: Reading, nodes: Sequence[Any], colour: Colour) -> Placed:
    """With no agent, only the Node's counts and its pods' requests are known."""
    agentless = {node.pk: node for node in nodes if node.agent == AgentState.NONE}
    counts = models.NodeResource.objects.filter(node__in=agentless, source=DeviceSource.PLUGIN)
    teams = team_shades(reading) if colour == Colour.TEAM and agentless else {}
    holders: defaultdict[tuple[int, str, str], list[str]] = defaultdict(list)
    pods = models.Pod.objects.filter(node__in=[node.name for node in agentless.values()])
    running = pods.filter(finished=False, wants_devices=True) if teams else pods.none()
    for pk, node, namespace, requests in running.values_list(
        "cluster", "node", "namespace", "requests"
    ):
        for resource, count in requests.items():
            holders[pk, node, resource] += [teams.get((pk, namespace), "")] * min(
                count, MAX_COUNTED
            )
    for row in counts.exclude(resource=PINNED_CPUS):
        place, stale = (row.cluster_id, agentless[row.node_id].name), reading.lapses(row.cluster_id)
        closer = sorted(holders[(*place, row.resource)])
        for number in range(min(row.total, MAX_COUNTED)):
            unit = number * row.total // min(row.total, MAX_COUNTED)
            state = SlotState.UNKNOWN if stale else SlotState.FREE
            if unit >= row.healthy:
                state = SlotState.UNHEALTHY
            elif unit < row.held:
                state = SlotState.HELD
            seen = Seen([state], bool(stale), False, closer[unit] if unit < len(closer) else "")
            gpus = row.gpus * max(row.total / MAX_COUNTED, 1)
            yield place, row.gpu_model, Cell(of_device(seen, colour), gpus)
