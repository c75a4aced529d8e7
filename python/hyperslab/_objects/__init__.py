"""`File`, `Group` and `Dataset`, and what they hand out."""
