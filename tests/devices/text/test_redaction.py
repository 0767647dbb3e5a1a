import pytest

from devices.text.redaction import redact_properties, redact_text


@pytest.mark.parametrize(
    "text",
    [
        "rtsp://admin:hunter2@10.0.0.9/stream",
        "rtsp://admin:p@ss/hunter2@10.0.0.9/stream",
        "http://hunter2@10.0.0.9/",
        "http://10.0.0.9/onvif?user=admin&pwd=hunter2",
        "host: 10.0.0.9\npassword: hunter2\n",
        "host: 10.0.0.9\r\npassword: hunter2\r\n",
        "credentials:\n  - name: cam\n    value: hunter2\nhost: 10.0.0.9",
        "apiKey: |\n  hunter2\n\n  hunter2\nhost: 10.0.0.9",
        '{"host": "10.0.0.9", "token":"hunter2"}',
        "10.0.0.9\n-----BEGIN EC PRIVATE KEY-----\nhunter2\n-----END EC PRIVATE KEY-----",
    ],
)
def test_secret_goes_and_the_address_stays(text):
    assert "hunter2" not in redact_text(text)
    assert "10.0.0.9" in redact_text(text)
    assert redact_text(redact_text(text)) == redact_text(text)


def test_ordinary_details_are_untouched():
    details = 'udevRules:\n- KERNEL=="video[0-9]*", ATTRS{serial}=="A1"\nurl: opc.tcp://plc:4840/\n'
    assert redact_text(details) == details


def test_property_is_judged_by_its_name_too():
    properties = {"ONVIF_PASSWORD": "hunter2", "UDEV_DEVNODE": "/dev/video0"}
    assert redact_properties(properties) == properties | {"ONVIF_PASSWORD": "[redacted]"}


@pytest.mark.parametrize(
    "name",
    [
        *("SNMP_COMMUNITY", "snmpCommunity", "SNMP_PRIV", "devicePin", "wifiPsk", "MQTT_CREDS"),
        *("JWT", "SESSION_ID", "COOKIE", "ACCESS_CODE", "DBPASS", "APIKEY", "KEY", "Authorization"),
        *("KEYBOARD_PASSWORD", "KEYPAD_PIN", "BYPASS_TOKEN", "TELECOMPASS"),
    ],
)
def test_secrets_are_hidden_by_name_wherever_they_stand(name):
    assert redact_properties({name: "s3cr3t"}) == {name: "[redacted]"}
    assert "s3cr3t" not in redact_text(f"udp://10.0.0.9?{name}=s3cr3t\n{name}: s3cr3t")


@pytest.mark.parametrize(
    "name",
    [
        *("ID_INPUT_KEYBOARD", "ID_INPUT_KEY", "KEYBOARD_KEY_3a", "keyframeInterval", "AUTHOR"),
        *("PCI_PASSTHROUGH", "passiveMode", "HAS_COMPASS", "UDEV_DEVNODE", "PRIVATE_IP"),
    ],
)
def test_ordinary_names_that_contain_a_secrets_name_are_shown(name):
    assert redact_properties({name: "1"}) == {name: "1"}
    assert redact_text(f"{name}=1") == f"{name}=1"
