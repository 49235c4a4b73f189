"""Runs the Swarm, Graph or Agent that `--team` names, in a process that holds nothing else of ours.

It obeys each `facts.Command`, and reports each `facts.DriverFact` beside the facts of the probe.
"""
