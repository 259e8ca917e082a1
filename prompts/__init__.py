"""The agents' prompts: one Jinja file each, made of the shared pieces in parts/."""
