"""Django's SQLite backend, with a queue for the threads that write."""
