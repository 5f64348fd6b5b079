"""An account that has no API key, so that only a test's own webhooks change it."""

import json
import uuid
from dataclasses import dataclass

from deployment import Deployment
from support import eventually


@dataclass(frozen=True)
class Review:
    id: str
    # Both the author's name and the content have it, and nothing else does.
    text: str
    location: int

    @classmethod
    def at(cls, location: int) -> "Review":
        return cls(str(uuid.uuid4()), uuid.uuid4().hex, location)

    def webhook(self, rating: int) -> bytes:
        said = {"author_name": f"Sam {self.text}", "content": f"Rye {self.text}", "rating": rating}
        interaction = {"id": self.id, "type": "Review", **said}
        event = {"event": "interaction.review", "location_id": str(self.location)}
        return json.dumps(event | {"data": {"interaction": interaction}}).encode()


class KeylessAccount:
    """Without a label, it is the stack's first account."""

    def __init__(self, stack: Deployment, label: str = "") -> None:
        self.stack = stack
        self.label = label
        self.secret = f"secret-of-{label or 'the-first'}"
        self.flags = ("--account", label) if label else ()

    def add(self, **env: str) -> "KeylessAccount":
        self.stack.cli("account", "add", self.label, LISTINGSAPI_WEBHOOK_SECRET=self.secret, **env)
        return self

    def deliver(self, review: Review, rating: int = 4) -> Review:
        def logged() -> int:
            deliveries = self.stack.rows("deliveries", *self.flags)
            return sum(review.id in delivery["body"] for delivery in deliveries)

        before = logged()
        assert self.stack.post(review.webhook(rating), self.secret, self.label)[0] == 200
        eventually(lambda: logged() > before, "the delivery")
        return review

    def places_with(self, text: str) -> list[str]:
        """The commands that still show this text."""
        commands = [("list", "review", "--include-deleted"), ("deliveries",), ("changes",)]
        return [words[0] for words in commands if text in str(self.stack.rows(*words, *self.flags))]
