"""A run: its events, the state that they add up to, and the journal that numbers and redacts them."""
