"""A spec as the terms of the reward manager that mjlab and Isaac Lab share."""
