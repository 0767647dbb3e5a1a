"""Reading nodes, devices, slots, pods and DRA objects."""
