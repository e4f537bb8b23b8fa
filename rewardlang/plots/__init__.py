"""Pictures of fields, policies and terms."""
