"""The models of a server: opening them, counting with them, and keeping them and their promotions."""
