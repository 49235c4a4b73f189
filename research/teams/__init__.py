"""Team files, their loader and the rules that enforce them."""
