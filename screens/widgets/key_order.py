"""Keeps typing in its order when keys arrive in a burst, as they do over a slow connection."""

from textual import events
from textual.widget import Widget


async def act_at_once(widget: Widget, event: events.Key) -> None:
    """Textual sends Backspace and the arrows round by the app, so that letters typed later overtake them."""
    active = None if event.is_printable else widget.screen.active_bindings.get(event.key)
    if active and active.node is widget and await widget.app.run_action(active.binding.action, widget):
        event.stop()
        event.prevent_default()
