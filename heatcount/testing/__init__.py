"""The contracts that heatcount's networks, methods and losses keep, for testing your own.

Each `check_…` takes a registered name, needs no data or download, and raises an `AssertionError` that says what broke.
"""

from heatcount.errors import needs_extra

with needs_extra("train", "heatcount.testing"):
    from heatcount.testing.losses import check_loss
    from heatcount.testing.methods import check_method
    from heatcount.testing.networks import check_network

__all__ = ["check_loss", "check_method", "check_network"]
