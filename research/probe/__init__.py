"""Observes Strands agents and reports plain facts. It needs only the standard library of Python 3.10."""
