"""The parts of the main screen. Each draws the state, and posts a message when the person acts in it."""
