"""A run's settings: as a user gives them, and with every default filled in."""
