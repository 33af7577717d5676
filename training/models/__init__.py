"""The registry of architectures. A new one is a `Network` in its own file and a line in `registry.py`."""
