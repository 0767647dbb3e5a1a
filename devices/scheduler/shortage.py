"""Which of a pod's requests a node's devices cannot meet, and why. The scheduler does not say."""

from collections.abc import Sequence

from devices.scheduler.allocator import Option, allocate
from devices.scheduler.devices import Device
from devices.scheduler.reasons import DRA, Reason
from devices.sources.dra.selectors import shortened
from devices.text.wording import listing


def explain(requests: Sequence[Sequence[Option]], devices: Sequence[Device]) -> Reason:
    """For requests that cannot be met together."""
    for options in requests:
        if len(requests) == 1 or allocate([options], devices) is None:
            each = [_alone(option, devices) for option in options]
            # A sentence that ends in "held" goes last, for the holders to follow.
            each.sort(key=lambda reason: bool(reason.held_by))
            text = ". ".join(reason.text for reason in each)
            return Reason(DRA, text, lasting=all(r.lasting for r in each), held_by=each[-1].held_by)
    names = listing(list(dict.fromkeys(options[0].claim for options in requests)))
    rule = _rule([option for options in requests for option in options])
    return Reason(DRA, f"the requests of {names} can each be met, but not together{rule}")


def _alone(option: Option, devices: Sequence[Device]) -> Reason:
    request, kind = option.request, option.device_class.metadata.name
    count = "all" if option.wants_all else f"{request.count}"
    wish = f"Request {option.name} of {option.claim} needs {count} of class {kind}"
    of_class = [device for device in devices if option.is_of_class(device)]
    if not of_class:
        return Reason(DRA, f"{wish}, and the node has none", lasting=True)
    matching = [device for device in of_class if option.shares_of(device) is not None]
    tests = [f"`{shortened(each.cel.expression)}`" for each in request.selectors]
    tests += [f"`{name} >= {amount}`" for name, amount in request.capacity.requests.items()]
    parts = [f"the node has {len(of_class)}"]
    if tests:
        verb = "matches" if len(matching) == 1 else "match"
        parts = [f"{len(matching)} of {len(of_class)} {verb} {listing(tests)}"]
    needed = max(len(matching), 1) if option.wants_all else request.count
    tainted = [device for device in matching if not option.tolerates(device)]
    busy = [d for d in matching if option.tolerates(d) and not option.can_have(d)]
    held = [device for device in busy if device.takings]
    if tainted:
        key = tainted[0].taints[0].key
        parts.append(f"{_some(len(tainted), len(matching))} tainted with {key}")
    if overlapping := len(busy) - len(held):
        parts.append(f"{_some(overlapping, len(matching))} on hardware that other devices use")
    if len(matching) - len(tainted) - len(busy) >= needed:
        rule = _rule([option]) or ", as they share hardware or exceed what one claim can hold"
        return Reason(DRA, f"{wish}: {parts[0]}, but no {needed} are free together{rule}")
    if held:
        parts.append(f"{_some(len(held), len(matching))} held")
    holders = (pod for device in held for taking in device.takings for pod in taking.holders)
    return Reason(
        DRA,
        f"{wish}: {'; '.join(parts)}",
        lasting=len(matching) - len(tainted) < needed,
        held_by=tuple(dict.fromkeys(holders)),
    )


def _some(count: int, of: int) -> str:
    if count == of:
        return {1: "it is", 2: "both are"}.get(count, "all are")
    return f"{count} {'is' if count == 1 else 'are'}"


def _rule(options: Sequence[Option]) -> str:
    rules = dict.fromkeys(
        f"the same {each.match_attribute}"
        if each.match_attribute
        else f"different {each.distinct_attribute}"
        for option in options
        for each in option.constraints
    )
    return f" with {listing(list(rules))}" if rules else ""
