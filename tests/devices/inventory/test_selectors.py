import pytest

from devices.inventory.selectors import matches, parse_selector, required_nodes

LABELS = {"zone": "a", "example.com/gpus": "8", "edge": ""}


@pytest.mark.parametrize(
    ("text", "selected"),
    [
        ("", True),
        (" zone = a , edge ", True),
        ("zone==b", False),
        ("zone!=b,tier!=x", True),
        ("zone in (b, a),!spot", True),
        ("zone notin(a)", False),
        ("edge=", True),
        ("!edge", False),
        ("example.com/gpus>4,example.com/gpus<9", True),
        ("zone>4", False),
    ],
)
def test_selectors_mean_what_they_do_to_kubectl(text, selected):
    assert matches(parse_selector(text), LABELS) is selected


@pytest.mark.parametrize(
    "text", ["a,,b", "a in (b", "a=b=c", "=b", "a b", "a>x", "zone: a", "a=\0", "a" * 5000]
)
def test_a_malformed_selector_is_refused(text):
    with pytest.raises(ValueError, match=r"is not a|at most"):
        parse_selector(text)


def test_affinity_terms_look_at_labels_and_the_name_and_an_empty_one_selects_nothing():
    by_name = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["gpu-a"]}]}
    by_zone = {"matchExpressions": [{"key": "zone", "operator": "NotIn", "values": ["a"]}]}
    required = {"nodeSelectorTerms": [by_name, by_zone, {}]}

    terms = required_nodes(
        {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}}
    ).node_selector_terms

    assert [term.selects("gpu-a", LABELS) for term in terms] == [True, False, False]
    assert required_nodes({"podAffinity": {}}) is None
