"""Textual stylesheets. A package, so that wheels carry them."""
