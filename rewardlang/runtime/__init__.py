"""The compiled callable and episode state."""
