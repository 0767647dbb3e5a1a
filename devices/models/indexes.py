"""Indexes that differ by database."""

from typing import Any

from django.db import models


class SubstringIndex(models.Index):
    """Speeds up `__contains` on its first field.

    SQLite scans this index in place of the table, which is far wider. PostgreSQL gets a trigram
    index, or none if we may not have the extension; searches are then slower, but the same.
    """

    def create_sql(self, model: Any, schema_editor: Any, using: str = "", **options: Any) -> Any:
        if schema_editor.connection.vendor != "postgresql":
            return super().create_sql(model, schema_editor, using, **options)
        table, column = model._meta.db_table, model._meta.get_field(self.fields[0]).column
        return f"""
            DO $$ BEGIN
                CREATE EXTENSION IF NOT EXISTS pg_trgm;
                CREATE INDEX {self.name} ON {table} USING gin ("{column}" gin_trgm_ops);
            EXCEPTION WHEN OTHERS THEN
                RAISE WARNING 'No trigram index for {table}.';
            END $$
        """
