"""Judging a port against its original."""
