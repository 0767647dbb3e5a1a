import pytest

from devices.inventory.dra import Amount, Cel, ClassSpec, DeviceClass, Offer, Selector
from devices.inventory.objects import Metadata
from devices.sources.dra.selectors import is_of_class
from devices.text.redaction import REDACTED

OFFER = Offer(
    attributes={
        "type": {"string": "a && b"},
        "x.io/rdma": {"bool": True},
        "index": {"int": 3},
        "pkey": {"string": REDACTED},
        "driver": {"version": "570.9.0-rc.10"},
    },
    capacity={"memory": Amount("80Gi")},
)
HUNDRED = str(list(range(100)))


@pytest.mark.parametrize(
    ("expression", "verdict"),
    [
        ("device.driver == 'd'", True),
        ('device.driver != "d"', False),
        ("device.driver == 'd' &&\n device.attributes['d'].type == 'a && b'\n", True),
        ('device.attributes["x.io"]["rdma"] && device.attributes["d"].index == 3', True),
        ("has(device.attributes['d'].index) && device.attributes['d'].index == 3", True),
        ("device.attributes['d'].rdma == true", False),
        ("device.driver == 'e' && device.attributes['d'].index > 1", False),
        ("device.driver == 'd' && device.attributes['d'].index > 1", True),
        ("device.attributes['d'].pkey == '0x8001'", None),
        ("true && device.driver == 'e' || true", True),
        ("!(true && device.driver == 'e' && true)", True),
        ("has(device.attributes['other.io'].x)", False),
        ("'other.io' in device.attributes", None),  # It may read any attribute, the hidden one too.
        ("device.capacity['d'].memory == quantity('81920Mi')", True),
        ("device.capacity['d'].memory.sub(1).isLessThan(quantity('80Gi'))", True),
        ("device.capacity['d'].memory.asInteger() == 80 * 1024 * 1024 * 1024", True),
        ("device.attributes['d'].driver.isLessThan(semver('570.9.0'))", True),
        ("device.attributes['d'].driver.isGreaterThan(semver('v570.09.0-rc.2', true))", True),
        ("device.attributes['d'].driver.compareTo(quantity('1')) > 0", None),
        ("device.capacity['d'].memory > quantity('9Gi')", None),  # Kubernetes has no such `>`.
        ("device.attributes['d'].driver < semver('60.0.0')", None),
        ("device.attributes['d'].index", None),
        pytest.param(
            f"{HUNDRED}.all(a, {HUNDRED}.all(b, {HUNDRED}.all(c, true)))", None, id="long"
        ),
        pytest.param(
            "cel.bind(a, 'a', " + "cel.bind(a, a + a, " * 40 + "a == ''" + ")" * 41, None, id="big"
        ),
        pytest.param("(" * 5000, None, id="deep"),
    ],
)
def test_a_class_selects_a_device_or_does_not_or_cannot_be_read(expression, verdict):
    device_class = DeviceClass(Metadata("c"), ClassSpec((Selector(Cel(expression)),)))
    assert is_of_class(device_class, "d", OFFER) is verdict
