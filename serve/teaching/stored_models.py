"""MOVING."""

from heatcount.serve.models.store import StoredModels as StoredModels
