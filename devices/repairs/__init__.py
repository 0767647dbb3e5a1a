"""Finding faults in slots, and repairing them."""
