"""Indexes that differ by database."""

from typing import Any

from django.db import models


class WideIndex(models.Index):
    """Its last field may be of any size, so PostgreSQL, which limits an entry's, goes without."""

    def create_sql(self, model: Any, schema_editor: Any, using: str = "", **options: Any) -> Any:
        fields = (
            self.fields[:-1] if schema_editor.connection.vendor == "postgresql" else self.fields
        )
        index = models.Index(fields=fields, name=self.name, condition=self.condition)
        return index.create_sql(model, schema_editor, using, **options)


class SubstringIndex(models.Index):
    """An ordinary index on all fields but the last, which also speeds up `__contains` on that one.

    SQLite keeps the text in the index, and scans that in place of the far wider table. PostgreSQL
    gets a trigram index beside it, or none if we may not have the extension; searches are then
    slower, but the same.
    """

    def create_sql(self, model: Any, schema_editor: Any, using: str = "", **options: Any) -> Any:
        if schema_editor.connection.vendor != "postgresql":
            return super().create_sql(model, schema_editor, using, **options)
        *leading, text = (f'"{model._meta.get_field(name).column}"' for name in self.fields)
        table = model._meta.db_table
        return f"""
            CREATE INDEX {self.name} ON {table} ({", ".join(leading)});
            DO $$ BEGIN
                CREATE EXTENSION IF NOT EXISTS pg_trgm;
                CREATE INDEX {self.name}_text ON {table} USING gin ({text} gin_trgm_ops);
            EXCEPTION WHEN OTHERS THEN
                RAISE WARNING 'No trigram index for {table}.';
            END $$
        """
