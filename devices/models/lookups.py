"""A quicker `__in` for lists of text, of which sync passes hundreds of ids at a time."""

from typing import Any

from django.db.models import TextField
from django.db.models.lookups import In


@TextField.register_lookup
class TextIn(In):
    """Plain strings need none of the preparation that Django gives each value, three times."""

    _plain = False

    def get_prep_lookup(self) -> Any:
        self._plain = isinstance(self.rhs, list | set) and set(map(type, self.rhs)) == {str}
        return list(self.rhs) if self._plain else super().get_prep_lookup()

    def batch_process_rhs(self, compiler: Any, connection: Any, rhs: Any = None) -> Any:
        if self._plain:
            return ["%s"] * len(rhs), list(rhs)
        return super().batch_process_rhs(compiler, connection, rhs)
