"""Dynamic Resource Allocation: pools of devices, and the claims on them."""
