"""Observes Strands agents wherever they run, and reports the facts of `facts.py`. It judges nothing.

It is loaded into other people's programs, so it uses only the standard library of Python 3.10, and relative
imports. Every Python that a watched command starts loads `booting`, `disguise` and `folder`, and one that
imports botocore also loads `credentials` and `wrapping`. That is why those files are small and kept apart.
"""
