"""Loopback stand-ins that speak the real protocols, shared by tests and benchmarks."""
