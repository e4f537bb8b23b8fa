"""Training every variant of a reward, and comparing them."""
