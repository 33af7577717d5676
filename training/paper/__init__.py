"""`heatcount report`: from runs and grids to a paper's tables and figures."""
