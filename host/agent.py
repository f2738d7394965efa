"""The host agent: follows rigs, answers each result, and stores the answer."""

from collections.abc import Generator, Sequence
from contextlib import ExitStack, closing
from pathlib import Path

from occam.host.answers import Answer, Models
from occam.host.store import open_store
from occam.host.subscriber import Subscriber, follow
from occam.shared.protocol import local_endpoint


def run_agent(endpoints: Sequence[str], models: Models, state: Path) -> Generator[Answer, None, None]:
    """Answers without end, each once it is stored, from where this state folder's last agent stopped."""
    distinct = dict.fromkeys(map(local_endpoint, endpoints))
    with ExitStack() as stack:
        store = stack.enter_context(open_store(state, create=True))
        subscribers = [stack.enter_context(closing(Subscriber(each, after=store.cursor(each)))) for each in distinct]
        for result in follow(subscribers):
            answer = models.answer(result)
            store.add(result.endpoint, answer)
            yield answer
