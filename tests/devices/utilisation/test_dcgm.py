"""Reading dcgm-exporter's series. tests/controlplane/test_utilisation.py has a real Prometheus."""

from datetime import UTC, datetime, timedelta

import pytest

from devices.utilisation.rules import Measurements, Series, Usage

GPU = "nvidia.com/gpu"
END = datetime(2026, 1, 1, 12, 7, tzinfo=UTC)
LABELS = {"UUID": "GPU-a", "Hostname": "n1", "gpu": "0"}


def ago(minutes):
    return END - timedelta(minutes=minutes)


def measured(*idle_minutes_ago):
    points = [(ago(minutes).timestamp(), "0") for minutes in idle_minutes_ago]
    series = [Series(LABELS, (END.timestamp(), "0"), points)]
    return Measurements(series, series, END)


@pytest.mark.parametrize(
    ("points", "since"),
    [
        ((40, 20, 10, 0), ago(20)),
        ((30, 20, 10), None),
        pytest.param((47, 27, 17, 7), ago(27), id="aligned-to-the-step"),
        pytest.param((37, 27, 17), None, id="aligned-and-busy-since"),
    ],
)
def test_a_run_of_idleness_must_reach_the_last_step(points, since):
    assert measured(*points).usage(GPU, "GPU-a", "n1", []) == Usage(0, since)


def test_an_index_names_a_gpu_only_under_a_gpus_resource():
    assert measured(0).usage(GPU, "0", "n1", []) == Usage(0, END)
    assert measured(0).usage("rdma/hca_shared_devices_a", "0", "n1", []) is None
