"""Makes launches that nobody recorded out of those that were given."""
