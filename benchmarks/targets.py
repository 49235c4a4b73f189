"""Prints a figure, and remembers whether it missed its target."""

MISSED = []


def report(what, figure, met=True):
    print(f"{'ok  ' if met else 'MISS'} {what}: {figure}", flush=True)
    MISSED.extend([what] * (not met))
