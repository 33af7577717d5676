"""The registry of methods. A new one is a `Method` in its own file and a line in `registry.py`."""
