"""Teams' quota: edits, charges, admission and reservations.

Locks are taken in one order: sync leases, nodes, consumers by id, charges, feed heads. A team's
charges are written only while its consumer's row is locked.
"""
