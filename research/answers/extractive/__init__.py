"""A Strands model with no language model in it: it plans by rule and answers in quotations."""
