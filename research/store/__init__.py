"""Run files: writing, reading, listing, searching and exporting them."""
