import pytest

from devices.configurations.rules.unredaction import restore_text
from devices.text.redaction import redact_text

LIVE = """\
cameras:
- url: rtsp://ann:first@10.0.0.1/live
  password: one
- url: rtsp://bob:second@10.0.0.2/live
  password: two
credentials:
  a: b

  c: d
timeout: 1
tail: |
  -----BEGIN PRIVATE KEY-----
  abc
  -----END PRIVATE KEY-----
"""
SHOWN = redact_text(LIVE)


@pytest.mark.parametrize(
    ("old", "new"), [("", ""), ("timeout: 1", "timeout: 5\nretries: 2"), ("cameras:", "# a\ncams:")]
)
def test_an_edit_around_secrets_keeps_them_all(old, new):
    assert restore_text(SHOWN.replace(old, new), LIVE) == LIVE.replace(old, new)


def test_a_secret_that_is_typed_again_replaces_the_old_one():
    edited = SHOWN.replace("[redacted]@10.0.0.1", "cy:third@10.0.0.9")

    assert restore_text(edited, LIVE) == LIVE.replace("ann:first@10.0.0.1", "cy:third@10.0.0.9")


def test_a_secret_does_not_follow_an_edit_to_another_host():
    with pytest.raises(ValueError, match="Line 2"):
        restore_text(SHOWN.replace("10.0.0.1", "10.6.6.6"), LIVE)


def test_it_does_not_guess_which_of_two_like_lines_is_left():
    lines = SHOWN.split("\n")

    with pytest.raises(ValueError, match="Line 3"):
        restore_text("\n".join(lines[:1] + lines[3:]), LIVE)
