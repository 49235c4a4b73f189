"""A Strands model with no language model in it: it plans by rule and shows search results."""
