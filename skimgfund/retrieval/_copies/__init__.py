"""The steps of `find_duplicates`: sketches, candidates, the check of each pair, groups, and what to keep."""
