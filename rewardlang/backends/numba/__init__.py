"""The whole graph as one compiled loop over the batch."""
