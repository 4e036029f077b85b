"""The weakly supervised methods, one sub-package each, and their registry."""
