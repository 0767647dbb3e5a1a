"""Every read, for pages, the API, CSV and sockets alike.

A query takes a Viewer and returns plain values. What the viewer may not see, and what is no longer
known to be true, is taken out here, so that no caller can forget to.
"""
