"""The taints that keep the scheduler from giving out a device."""

from collections.abc import Mapping, Sequence

from devices.inventory.dra import DeviceClass, DeviceTaintRule, Offer, TaintSelector
from devices.inventory.objects import Taint
from devices.sources.dra.pools import Pool
from devices.sources.dra.selectors import SelectorFailed, selects

BARRING = ("NoSchedule", "NoExecute")


def taints_of(
    pool: Pool, offer: Offer, rules: Sequence[DeviceTaintRule], classes: Mapping[str, DeviceClass]
) -> list[Taint]:
    """Its driver's, and those of the rules that select it."""
    taints = list(offer.taints)
    for rule in rules:
        if (selector := rule.spec.device_selector) and _applies(selector, pool, offer, classes):
            taints.append(rule.spec.taint)
    return [taint for taint in taints if taint.effect in BARRING]


def _applies(
    selector: TaintSelector, pool: Pool, offer: Offer, classes: Mapping[str, DeviceClass]
) -> bool:
    named = selector.driver, selector.pool, selector.device
    actual = pool.driver, pool.key.partition("/")[2], offer.name
    if any(name not in ("", own) for name, own in zip(named, actual, strict=True)):
        return False
    of_class = classes.get(selector.device_class_name)
    if selector.device_class_name and of_class is None:
        return False
    try:
        return selects(
            (*(of_class.spec.selectors if of_class else ()), *selector.selectors),
            pool.driver,
            offer,
        )
    except SelectorFailed:  # The scheduler passes over such a rule.
        return False
