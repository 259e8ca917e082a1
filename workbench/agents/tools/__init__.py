"""The tools of an agent, for the loop and for `tileport mcp` alike."""
