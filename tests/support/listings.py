"""The inventory's listings, for tests that hold for each."""

from devices.clusters.queries import CLUSTERS, PROBLEMS
from devices.configurations.queries.listings import CONFIGURATIONS
from devices.fleet.queries.devices import DEVICES
from devices.fleet.queries.nodes import NODES
from devices.fleet.queries.slots import SLOTS
from devices.fleet.queries.workloads import PODS, WORKLOADS

LISTINGS = [CLUSTERS, PROBLEMS, CONFIGURATIONS, DEVICES, NODES, SLOTS, PODS, WORKLOADS]
