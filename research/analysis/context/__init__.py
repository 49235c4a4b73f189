"""What each model call of an agent really held, and what came and went since the call before."""
