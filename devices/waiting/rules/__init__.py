"""Pure: from a cluster's objects to a diagnosis."""
