"""What is running: many kernels at once, saves, cancelling, and the events that a view shows."""
