"""DALI's and rocAL's iterators, in the modules where their programs look for them."""
