"""Teams, their quotas, and the device-hours that they have held."""
