"""Pictures of fields, policies and terms."""

from rewardlang.plots.fields import plot_field

__all__ = ["plot_field"]
