"""`tune`: a search of a reward's params by training."""
