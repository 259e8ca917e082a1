"""Styled text: rows, their colours, and the labels of states. Nothing here is a widget."""
