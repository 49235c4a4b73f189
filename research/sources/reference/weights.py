"""What each feature counts for. `python -m benchmarks.reference --fit` prints the first and last tables."""

from operator import mul

Features = dict[str, float]

# The features of a service (see ranking.py), and of a page and a passage (see features.py). A "gloss" is the
# glossary's entry for a name.
WEIGHTS: Features = {
    "named": 2.95,
    "related": 0.80,
    "named_first": 0.16,
    "named_in_question": 0.98,
    "has_operation": 1.53,
    "hinted": 1.48,
    "hinted_weakly": 0.56,
    "voted": 0.55,
    "common": -0.98,
    "in_glossary": 1.46,
    "affinity": 1.21,
    "operation_named": 1.64,
    "unasked_words": -0.39,
    "undoes_unasked": -1.57,
    "reads_unasked": -0.43,
    "overview": -0.33,
    "has_example": 0.45,
    "gloss_concepts": 1.67,
    "same_wording": 0.85,
    "field_asked": 0.33,
    "summary_for_task": 1.08,
    "response": -1.23,
    "far_down": -0.61,
    "length": -0.38,
    "identifies": -0.18,
    "switch": 0.30,
    "structure": -0.67,
    "figure": 1.34,
    "measured": 1.80,
    "coverage": 1.94,
    "gloss": 1.59,
    "name_coverage": 1.17,
    "opening": 1.20,
    "opening_gloss": 2.31,
    "page_gloss": 2.59,
    "repeated": 1.97,
    "with_gloss": 4.10,
    "with_summary": 2.24,
}

# The features of a word of the question, whose weight is the exponential of their sum. They were fitted once,
# together with WEIGHTS.
TRAITS: Features = {
    "rare_here": 0.55,
    "rare_anywhere": 0.26,
    "asked": 0.65,
    "own_name": -2.47,
    "own_product": -0.58,
    "number": -0.37,
    "capitals": 0.49,
    "phrase": 0.29,
}

# The features of a whole search, whose chance of holding the answer is the logistic of their sum.
CONFIDENCE: Features = {
    "constant": -2.25,
    "share_of_first": 2.62,
    "gloss": 0.48,
    "name_coverage": 1.02,
    "agreement": 0.70,
    "same_subject": 1.30,
    "lacks_figure": -0.80,
}


def score(features: Features, weights: Features = WEIGHTS) -> float:
    return float(sum(map(mul, map(weights.__getitem__, features), features.values())))
