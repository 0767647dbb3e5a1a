"""The claim ledger: assume, confirm, release. The Observer keeps it level with the cluster."""
