"""The widgets that the panes and views are made of."""
