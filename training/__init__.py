"""Networks, losses, methods and the one training loop. Everything here but the command modules needs torch."""
