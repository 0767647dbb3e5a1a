"""From manifests as people have them to pods. Pure functions, no I/O."""
