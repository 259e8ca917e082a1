"""What the keys and the messages do. No controller knows another."""
