"""Files in an executor's own temporary folder, mapped into memory by later tasks.

Mapping a file costs almost nothing, where a value cached by Spark crosses a socket on every pass.
"""

import mmap
import os
import pickle
import shutil
import uuid
from dataclasses import dataclass, field
from typing import Any

ALIGNMENT = 64


@dataclass(frozen=True)
class Scratch:
    run: str = field(default_factory=lambda: uuid.uuid4().hex)

    def folder(self) -> str:
        """Inside Spark's own folder, which goes when the executor does. Call it in a task."""
        return os.path.join(os.environ["SPARK_LOCAL_DIRS"].split(",")[0], f"kcenter-{self.run}")

    def save(self, name: str, value: object) -> None:
        buffers: list[pickle.PickleBuffer] = []
        skeleton = pickle.dumps(value, 5, buffer_callback=buffers.append)
        os.makedirs(self.folder(), mode=0o700, exist_ok=True)
        draft = os.path.join(self.folder(), uuid.uuid4().hex)
        with open(draft, "wb") as file:
            pickle.dump((skeleton, [buffer.raw().nbytes for buffer in buffers]), file)
            for buffer in buffers:
                file.write(bytes(-file.tell() % ALIGNMENT))
                file.write(buffer.raw())
        os.replace(draft, os.path.join(self.folder(), name))

    def load(self, name: str) -> Any:
        """What this executor saved under the name, or None."""
        try:
            with open(os.path.join(self.folder(), name), "rb") as file:
                skeleton, sizes = pickle.load(file)
                position = file.tell()
                mapped = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))
        except FileNotFoundError:
            return None
        buffers = []
        for size in sizes:
            position += -position % ALIGNMENT
            buffers.append(mapped[position : position + size])
            position += size
        return pickle.loads(skeleton, buffers=buffers)

    def clear(self) -> None:
        shutil.rmtree(self.folder(), ignore_errors=True)
