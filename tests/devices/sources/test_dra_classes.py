import pytest

from devices.inventory.dra import Cel, ClassSpec, DeviceClass, Offer, Selector
from devices.inventory.objects import Metadata
from devices.sources.dra.classes import selects
from devices.text.redaction import REDACTED

OFFER = Offer(
    attributes={
        "type": {"string": "a && b"},
        "x.io/rdma": {"bool": True},
        "index": {"int": 3},
        "pkey": {"string": REDACTED},
    }
)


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
        ("device.driver == 'd' && device.attributes['d'].index > 1", None),
        ("device.attributes['d'].pkey == '0x8001'", None),
        ("true && device.driver == 'e' || true", None),
        ("!(true && device.driver == 'e' && true)", None),
        pytest.param("(" * 5000, None, id="deep"),
    ],
)
def test_a_class_selects_a_device_or_does_not_or_cannot_be_read(expression, verdict):
    device_class = DeviceClass(Metadata("c"), ClassSpec((Selector(Cel(expression)),)))
    assert selects(device_class, "d", OFFER) is verdict
