"""Watches any Strands team and changes nothing that its models are given."""
