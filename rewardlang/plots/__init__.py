"""Pictures of fields, policies and terms."""

from rewardlang.plots._fields import plot_field

__all__ = ["plot_field"]
