"""What the commands for people share. It starts no Django, and raises a Refusal on failure."""
