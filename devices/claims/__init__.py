"""Each pod's place on a node, and the scheduler extender's side of it."""
