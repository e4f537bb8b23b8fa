"""Episodes: played, recorded, replayed and scored."""
