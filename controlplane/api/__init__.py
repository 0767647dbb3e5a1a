"""The REST API. Each feature is one module here, and one line in `urls.py`."""
