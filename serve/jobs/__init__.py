"""Long work that outlives the process: one queue and one database, for jobs of any kind."""
