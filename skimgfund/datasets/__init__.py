"""Loaders for images on disk."""
