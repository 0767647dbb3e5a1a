"""Device-hours: who held what for how long, and what that costs."""
