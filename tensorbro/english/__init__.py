"""Handcrafted rules for what a line of English says: facts, questions and corrections."""
