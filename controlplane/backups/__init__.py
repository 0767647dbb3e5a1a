"""Backups, and moves between databases.

Whatever the database, a backup is an archive of an embedded data folder: a SQLite file and the
secret key. So it can be migrated like any installation, and restored into either kind.
"""
