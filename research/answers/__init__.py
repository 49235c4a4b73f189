"""Answers: their citations and claims, mail, replies, and answering with no language model."""
