import pytest

from devices.text.writing import as_yaml

SHARED = ["x"]


@pytest.mark.parametrize(
    ("document", "text"),
    [
        ({"note": "Überhitzt"}, "note: Überhitzt\n"),
        ({"note": "left 📷"}, "note: left 📷\n"),
        ({"note": "a\n\n", "n1": 1}, "note: |+\n  a\n\nn1: 1\n"),
        ({"a": "1e5", "b": "y"}, "a: '1e5'\nb: 'y'\n"),
        ({"a": SHARED, "b": SHARED}, "a:\n- x\nb:\n- x\n"),
    ],
)
def test_text_is_written_as_people_typed_it(document, text):
    assert as_yaml(document) == text
