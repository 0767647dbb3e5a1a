"""From evidence to faults, and from a fault to the writes that mend it. No database, no network."""
