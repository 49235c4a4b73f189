"""RSS and Atom feeds, and the tool that searches them."""
