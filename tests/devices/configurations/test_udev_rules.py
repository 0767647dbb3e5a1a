import pytest

from devices.configurations.rules.udev import rule_problem


@pytest.mark.parametrize(
    "rule",
    [
        'KERNEL=="video[0-9]*"',
        'ATTR{name}=="*Webcam*", ATTRS{product}==".*Webcam.*"',
        ' SUBSYSTEMS=="usb" , ATTRS{idVendor}!="10c4|1d6b",ENV{ID_V4L_CAPABILITIES}==":capture:" ',
        'DEVPATH=="/devices/pci0000:00/*", ATTR{device/vendor}=="", TAGS=="a b"',
    ],
)
def test_what_akri_can_match_on_is_accepted(rule):
    assert rule_problem(rule) == ""


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        ('KERNEL=="a", SYMLINK+="b"', "Remove SYMLINK"),
        ('KERNEL="a"', "write == or !="),
        ('ACTION=="add"', "cannot match on ACTION"),
        ('kernel=="a"', "cannot match on kernel"),
        ('ATTRS=="a"', "cannot match on ATTRS"),
        ('KERNEL == "a"', "remove the spaces"),
        ('KERNEL=="a" TAG=="b"', "put a comma"),
        ('KERNEL=="a",', "at character 13"),
        ("KERNEL==a", "at character 1"),
        ("", "at character 1"),
        ('ATTRS{product}=="C920 (HD)"', "'(' in the value"),
        ('ATTRS{product}=="*Webcam*"', "as a regular expression"),
        ('KERNEL!="video[0-9"', "as a regular expression"),
        ('ENV{a:b}=="c"', "':' between the braces"),
    ],
)
def test_what_its_parser_fails_on_is_refused(rule, words):
    assert words in rule_problem(rule)
