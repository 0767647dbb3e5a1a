"""Things to look at, from every feature."""
