"""Tables whose columns are datasets, and the questions that they answer."""
