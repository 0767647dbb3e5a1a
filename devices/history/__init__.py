"""Who held what, and who changed what."""
