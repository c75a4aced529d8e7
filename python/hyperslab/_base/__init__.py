"""Values, errors and the rules that need no file."""
