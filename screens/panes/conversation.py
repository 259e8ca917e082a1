"""The rows of a port's conversation: what was said and called, and what an agent is doing or waiting for."""

from collections.abc import Sequence
from functools import lru_cache

from screens.text.rows import Row, heading, paragraph, row
from workbench.base.jobs import TurnTaken
from workbench.session.board import Card, Exchange

_SPEAKERS = {"engineer": "You", "model": "Model", "tileport": "tileport"}
_REPLY_LINES = 400


def conversation_rows(card: Card, proposal_target: object) -> list[Row]:
    if card.status is None:
        return []
    files, rows = card.status.snapshot, []
    if files.conversation or card.exchange or card.stopped or card.visit:
        spent = f"  {files.record.usage}" if files.record.usage.tokens else ""
        rows += [Row(), heading("Conversation", (f"{spent}  V shows what was sent", "dim"))]
    for turn in files.conversation:
        rows += _turn(turn.speaker, turn.text)
    if visit := card.visit:
        rows += [row((visit.request, "bold"), (", through MCP", "dim")), *_turns(visit.turns)]
        rows += _doing(visit, visit.note or "between two calls")
    if exchange := card.exchange:
        rows += _turn("engineer", exchange.request) if exchange.request else []
        rows += _turns(exchange.turns)
        if reply := exchange.reply.strip():
            rows += [row(("Model", "bold")), *paragraph(reply, indent=2)[-_REPLY_LINES:]]
        rows += _doing(exchange, exchange.note or "asking the model")
    elif stopped := card.stopped:
        rows += _turn("engineer", stopped.request) if stopped.request else []
        rows += [
            *_turns(stopped.turns),
            row(("■ The model was stopped here", "warn"), ("  . goes on", "dim")),
        ]
    if proposal := files.proposal:
        rows += [
            Row(),
            row((f"± {proposal.title}", "accent"), ("  d reviews it", "dim"), target=proposal_target),
        ]
    return rows


def _doing(exchange: Exchange, note: str) -> list[Row]:
    steering = exchange.steering
    if steering.question:
        return [row(("? It waits for your answer", "warn"), ("  M answers", "dim"))]
    if steering.next_call:
        keys = "  . runs it, > lets it run on, M corrects it"
        return [row((f"  Next: {steering.next_call}", "warn")), row((keys, "dim"))]
    heard = [row(("  It gets your message before its next call.", "dim"))] * steering.has_words
    return [
        *heard,
        row((f"… {note}", "accent"), ("  M corrects it, > makes it wait, Escape stops it", "dim")),
    ]


def _turns(turns: Sequence[TurnTaken]) -> list[Row]:
    return [each for turn in list(turns) for each in _turn(turn.speaker, turn.text)]


@lru_cache(maxsize=512)
def _turn(speaker: str, text: str) -> list[Row]:
    if speaker == "call":
        return paragraph(f"▸ {text}", "accent", indent=2)
    if speaker == "result":
        return paragraph(text, "warn" if text.startswith("✗") else "dim", indent=4)
    return [row((_SPEAKERS[speaker], "bold")), *paragraph(text, indent=2)]
