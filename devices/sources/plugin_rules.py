"""What each vendor's plugin does beyond Kubernetes' own rules. The next one is a row of PLUGINS."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple

from devices.inventory.akri import RESOURCE_PREFIX
from devices.inventory.base import Value


class Offer(NamedTuple):
    """One resource of one node."""

    resource: str
    ids: Sequence[str]  # empty without an agent
    labels: Mapping[str, str]
    beside: Collection[str]  # all the node's resources
    errors: Sequence[str]  # with which its plugin has refused pods
    most_held: int  # by one container


class Terms(Value, frozen=True):
    """On which a plugin hands out a resource. Texts are clauses, and empty where none applies."""

    resource: str
    one_share: str = ""  # why a container may ask for no more than one
    maybe_one_share: str = ""  # why that cannot be told
    once: str = ""  # why a container cannot take over an init container's id
    error: str = ""  # the plugin's own words for a breach of `one_share` or `once`
    doubt: str = ""  # why no request is sure
    companions: tuple[str, ...] = ()  # that pods ask for with it, though no node offers them
    warning: str = ""  # a sentence for each pod that asks for it


class Plugin(NamedTuple):
    name: str
    vendor: str = ""  # how its resources' names start
    share: str = ""  # matches the id of a share of a device, with the device as group 1
    terms: Callable[[Offer], Terms | None] = lambda _: None  # None for another's resource
    companions: tuple[str, ...] = ()  # all that its terms may name
    driver: str = ""  # for DRA
    moves_into_pods: str = ""  # matches the devices that it stops listing while a pod has them


_NVIDIA_GPU = "nvidia.com/gpu"
_NVIDIA_SHARE = r"(.+)::\d+"
_NVIDIA_ERROR = "maximum request size for shared resources is 1"
_GKE_SHARE = r"(.+)/vgpu\d+"
_GKE_ERROR = "invalid request for sharing GPU"
_HAMI_SHARE = r"(GPU-[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})-\d+"
_HAMI_RESOURCES = tuple(
    f"nvidia.com/{name}" for name in ("gpumem", "gpumem-percentage", "gpucores", "priority")
)


def _shares(offer: Offer, pattern: str) -> bool:
    return bool(offer.ids and re.fullmatch(pattern, offer.ids[0]))


def _one_share(offer: Offer, why: str, error: str, unless: str = "") -> Terms:
    """`unless` is what the node does not show. What the plugin did with other pods settles it."""
    if not unless or any(error in each for each in offer.errors):
        return Terms(offer.resource, one_share=why, error=error)
    if offer.most_held > 1:
        return Terms(offer.resource)
    return Terms(offer.resource, maybe_one_share=f"{why} {unless}, which the node does not show")


def _nvidia(offer: Offer) -> Terms | None:
    stem = offer.resource.removesuffix(".shared")
    strategy = offer.labels.get(f"{stem}.sharing-strategy")
    if not (_shares(offer, _NVIDIA_SHARE) if offer.ids else strategy in ("mps", "time-slicing")):
        return None
    why = "NVIDIA's plugin gives a container only one share"
    if strategy == "mps":
        return _one_share(offer, f"{why} under MPS", _NVIDIA_ERROR)
    return _one_share(offer, why, _NVIDIA_ERROR, "if failRequestsGreaterThanOne is set")


def _gke(offer: Offer) -> Terms | None:
    strategy = offer.labels.get("cloud.google.com/gke-gpu-sharing-strategy", "").lower()
    if not (
        _shares(offer, _GKE_SHARE) if offer.ids else strategy and offer.resource == _NVIDIA_GPU
    ):
        return None
    why, gpus = "GKE's plugin gives a container only one share", set(map(physical_id, offer.ids))
    if strategy == "time-sharing" or len(gpus) > 1:
        return _one_share(offer, why, _GKE_ERROR)
    if strategy == "mps" and gpus:
        return Terms(offer.resource)
    return _one_share(offer, why, _GKE_ERROR, "unless it shares a single GPU by MPS")


def _hami(offer: Offer) -> Terms | None:
    if _shares(offer, _HAMI_SHARE):
        doubt = "HAMi's scheduler shares out these GPUs by memory and cores, which is not modelled"
        return Terms(offer.resource, doubt=doubt, companions=_HAMI_RESOURCES)
    if offer.resource == _NVIDIA_GPU and not offer.ids:  # Only the ids would tell.
        return Terms(offer.resource, companions=_HAMI_RESOURCES)
    return None


def _akri(offer: Offer) -> Terms:
    """An Instance is named after its Configuration, with a hash. A node offers the two together."""
    name = offer.resource
    has_instance = any(other.rpartition("-")[0] == name for other in offer.beside)
    is_instance = name.rpartition("-")[0] in offer.beside or re.search("-[0-9a-f]{6}$", name)
    # Up to Akri 0.12 the ids are bare numbers, and a node may claim one again.
    if (is_instance and not has_instance) or _shares(offer, r"\d+"):
        return Terms(name)
    why = "Akri gives out an id of a Configuration's resource only once"
    return Terms(name, once=why, error="Unable to claim slot")


PLUGINS = (
    Plugin("NVIDIA", "nvidia.com/", _NVIDIA_SHARE, _nvidia),
    Plugin("GKE", "nvidia.com/", _GKE_SHARE, _gke),
    Plugin("HAMi", "nvidia.com/", _HAMI_SHARE, _hami, _HAMI_RESOURCES),
    Plugin("Akri", RESOURCE_PREFIX, terms=_akri),
    Plugin("DRANET", driver="dra.net", moves_into_pods="(?!pci-).*"),
)
VENDORS = tuple(plugin.vendor for plugin in PLUGINS if plugin.vendor)
COMPANIONS = frozenset(name for plugin in PLUGINS for name in plugin.companions)
_SHARE = re.compile("|".join(plugin.share for plugin in PLUGINS if plugin.share))


def physical_id(device_id: str) -> str:
    """The GPU, or MIG partition, that an id is a share of. Any other id is its own."""
    match = _SHARE.fullmatch(device_id)
    return match[match.lastindex or 0] if match else device_id


def terms_of(offer: Offer) -> Terms:
    found = (p.terms(offer) for p in PLUGINS if offer.resource.startswith(p.vendor))
    return next(filter(None, found), Terms(offer.resource))


def moves_into_pods(driver: str, device: str) -> bool:
    return any(p.driver == driver and re.fullmatch(p.moves_into_pods, device) for p in PLUGINS)
