"""What opens over the main screen: dialogs, and views that fill the terminal."""
