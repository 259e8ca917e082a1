"""A folder of ports on disk: its files, approvals and history, and what is stale."""
