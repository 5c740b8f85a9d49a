"""Compiled building blocks that several topics share."""
