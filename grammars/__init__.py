"""The grammar of `.reward` files."""
