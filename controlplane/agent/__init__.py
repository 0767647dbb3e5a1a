"""`slotboard-agent`: reads one node, and tells the API server. Free of Django."""
