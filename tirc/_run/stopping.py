"""A request to stop that reaches searches wherever an executor runs them."""

import tempfile
import time
import uuid
from pathlib import Path
from typing import Any

ASKING_INTERVAL = 0.1  # seconds


class StopRequest:
    """A file that threads and local processes look for, or an event of Dask's scheduler."""

    def __init__(self, dask_client: Any = None) -> None:
        name = f"tirc-stop-{uuid.uuid4().hex}"
        self.path, self.asked = Path(tempfile.gettempdir(), name), 0.0
        self.event: Any = None
        if dask_client is not None:
            from distributed import Event

            self.event = Event(name, dask_client)

    def make(self) -> None:
        if self.event is None:
            self.path.touch()
        else:
            self.event.set()

    def withdraw(self) -> None:
        self.path.unlink(missing_ok=True)

    def is_made(self) -> bool:
        if self.event is None:
            return self.path.exists()
        if time.monotonic() < self.asked + ASKING_INTERVAL:
            return False
        self.asked = time.monotonic()
        return bool(self.event.is_set())
