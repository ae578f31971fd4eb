"""The last message or question, the notes on the map, and the command that repeats a result."""

from __future__ import annotations

from hsitools.view.page.part import Part, column, html, row, text
from hsitools.view.session import Session


class Status(Part):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.message, self.command = text("message", align="center"), text("command")
        self.answers = [
            self.button("Replace", lambda: session.question and session.question.then(), primary=True),
            self.button("Cancel", lambda: setattr(session, "question", None)),
        ]
        self.stop = self.button("Stop", lambda: session.later(session.run.stop) if session.run else None)
        self.progress, self.notes = text("progress"), text("notes")
        said = row(self.message, *self.answers, self.stop)
        self.roots = {"status": column(said, self.progress, self.notes, self.command, spacing=6)}

    def update(self) -> None:
        session, question = self.session, self.session.question
        self.message.text = html("question", question.names) if question else html("message", session.message)
        for button in self.answers:
            button.visible = question is not None
        self.stop.visible = session.run is not None and question is None
        progress = run.progress if (run := session.run) else ""
        self.progress.update(text=html("progress", progress), visible=bool(progress))
        notes = layer.notes if (layer := session.layer) else []
        self.notes.update(text=html("notes", notes), visible=bool(notes))
        self.command.update(text=html("command", session.command), visible=bool(session.command))
