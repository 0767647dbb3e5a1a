"""The overview and the search, which read across features."""
