"""A folder of ports: its steps, approvals and history."""
