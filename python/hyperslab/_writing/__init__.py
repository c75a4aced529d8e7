"""Holding, merging and checking writes, for any format.

A `Draft` holds changes back until a step ends, so that cells can be rewritten and ranks need not
talk. Committing it merges the ranks' changes (`merge`), checks their coverage (`audit`) and hands
them to the `Target` of a format.
"""
