"""What tasks remember where no plain file may be written: in the Python worker itself."""

import uuid
from dataclasses import dataclass, field
from typing import Any

MOST_VALUES = 64  # Of a few megabytes each, so that a worker stays under 1 GB. Further blocks are worked out again.

_by_run: dict[str, dict[str, Any]] = {}


@dataclass(frozen=True)
class WorkerMemory:
    run: str = field(default_factory=lambda: uuid.uuid4().hex)

    def save(self, name: str, value: object) -> None:
        if self.run not in _by_run:
            _by_run.clear()  # A worker runs one task at a time, so another run is most likely over.
        own = _by_run.setdefault(self.run, {})
        if name in own or len(own) < MOST_VALUES:
            own[name] = value

    def load(self, name: str) -> Any:
        return _by_run.get(self.run, {}).get(name)
