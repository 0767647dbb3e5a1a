"""A database's schema and rows, in a form that ignores the order in which they were made."""

import re
import sqlite3
from collections import Counter
from contextlib import closing
from typing import NamedTuple

import psycopg

SQLITE_SCHEMA = (
    """SELECT t.name, 'column', c.name, c.type, c."notnull", c.dflt_value, c.pk
       FROM sqlite_schema t, pragma_table_xinfo(t.name) c WHERE t.type = 'table'""",
    """SELECT t.name, 'foreign key', k."from", k."table", k."to", k.on_delete
       FROM sqlite_schema t, pragma_foreign_key_list(t.name) k WHERE t.type = 'table'""",
    """SELECT t.name, 'unique', group_concat(c.name)
       FROM sqlite_schema t, pragma_index_list(t.name) i, pragma_index_info(i.name) c
       WHERE t.type = 'table' AND i.origin = 'u' GROUP BY t.name, i.name""",
    "SELECT tbl_name, type, name, sql FROM sqlite_schema WHERE type != 'table' AND sql NOT NULL",
)
POSTGRESQL_SCHEMA = (
    """SELECT table_name, 'column', column_name, udt_name, character_maximum_length, is_nullable,
              column_default, is_identity, collation_name, generation_expression
       FROM information_schema.columns WHERE table_schema = 'public'""",
    "SELECT tablename, 'index', indexname, indexdef FROM pg_indexes WHERE schemaname = 'public'",
    """SELECT conrelid::regclass::text, 'constraint', pg_get_constraintdef(oid)
       FROM pg_constraint WHERE connamespace = 'public'::regnamespace""",
    """SELECT event_object_table, 'trigger', trigger_name, action_statement
       FROM information_schema.triggers""",
)
# SQLite keeps a table's checks only in the text that made it. No check nests deeper than this.
SQLITE_CHECK = re.compile(r"CHECK \((?:[^()]|\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\))*\)")


class Snapshot(NamedTuple):
    schema: set[tuple]
    rows: dict[str, Counter]


def of_sqlite(file):
    with closing(sqlite3.connect(file)) as database:
        ours = (
            "SELECT name, sql FROM sqlite_schema WHERE type = 'table' AND name NOT GLOB 'sqlite_*'"
        )
        tables = dict(database.execute(ours))
        schema = {row for row in _read(database, SQLITE_SCHEMA) if row[0] in tables}
        for table, sql in tables.items():
            schema |= {(table, "check", check) for check in SQLITE_CHECK.findall(sql)}
        return Snapshot(schema, {table: _rows(database, table) for table in tables})


def of_postgresql(url):
    with psycopg.connect(url) as database:
        schema = _read(database, POSTGRESQL_SCHEMA)
        return Snapshot(schema, {table: _rows(database, table) for table in {r[0] for r in schema}})


def _read(database, queries):
    return {row for query in queries for row in database.execute(query)}


def _rows(database, table):
    columns = "app, name" if table == "django_migrations" else "*"  # not when each was applied
    cursor = database.execute(f'SELECT {columns} FROM "{table}"')
    names = [column[0] for column in cursor.description]
    return Counter(repr(sorted(zip(names, row, strict=True))) for row in cursor)
