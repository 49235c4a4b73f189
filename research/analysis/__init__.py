"""What can be learnt from the events of runs: findings, `follow`, `diff` and `check`."""
