"""The recipe schema, and loading and migrating recipes."""
