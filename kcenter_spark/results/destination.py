"""An output folder that appears whole or not at all."""

import os
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from py4j.protocol import Py4JError, Py4JJavaError

from kcenter_spark.errors import InputError
from kcenter_spark.results.folder import is_result
from kcenter_spark.tables.hadoop import HadoopPath


class Destination:
    """Checked before any work is done, and again at the moment of publishing."""

    def __init__(
        self, folder: HadoopPath, overwrite: bool, inputs: Sequence[HadoopPath] = (), token: str | None = None
    ) -> None:
        self._token = token or uuid.uuid4().hex
        self.folder, self._overwrite = _real(folder), overwrite
        self._replaced = self.folder.parent / f".{self.folder.name}.replaced"
        for source in map(_real, inputs):
            if _holds(self.folder, source):
                raise InputError(f"The output folder {self} holds the input {_shown(source)}. Choose another -o.")
            if _holds(source, self.folder) and not self.folder.name.startswith(("_", ".")):
                raise InputError(f"{self} lies inside the input, where it would be read as data. Choose another -o.")
        self._restore()
        self._check()

    def __str__(self) -> str:
        return _shown(self.folder)

    @contextmanager
    def draft(self) -> Iterator[HadoopPath]:
        """A hidden folder to fill. It takes the output's name if the block ends well, and goes otherwise."""
        draft = self.folder.parent / f".{self.folder.name}.draft-{self._token}"
        try:
            made = draft.make_folder()
        except Py4JJavaError:
            made = False
        if not made:
            raise InputError(f"Cannot create a folder in {_shown(draft.parent)}. Choose an -o where you may write.")
        draft.delete_on_exit()
        try:
            yield draft
            self._publish(draft)
        finally:
            with suppress(Py4JError, ConnectionError):
                draft.delete()

    def _check(self) -> None:
        if not self.folder.exists() or (self.folder.is_folder() and not self.folder.children()):
            return
        if not (self.folder.is_folder() and is_result(self.folder)):
            raise InputError(f"{self} exists and is not a result folder, so it is never replaced. Choose another -o.")
        if not self._overwrite:
            raise InputError(f"{self} already holds a result. Choose another -o, or replace it with --overwrite.")

    def _restore(self) -> None:
        """Undo a replacement that stopped between its two renames."""
        if self._replaced.exists() and not self.folder.exists():
            self._replaced.rename(self.folder)

    def _publish(self, draft: HadoopPath) -> None:
        self._check()
        try:
            if self._overwrite and self.folder.exists():
                self._replaced.delete()
                self.folder.rename(self._replaced)
            else:
                self.folder.delete_if_empty()
            # Renaming onto a folder that has just appeared moves the draft inside it, and reports success.
            if not draft.rename(self.folder) or (self.folder / draft.name).exists():
                (self.folder / draft.name).delete()
                raise InputError(f"Another run wrote its result to {self} first. Choose another -o.")
        finally:
            self._restore()
        self._replaced.delete()


def _real(path: HadoopPath) -> HadoopPath:
    return HadoopPath(path.context, f"file:{os.path.realpath(path.local)}") if path.local else path


def _holds(outer: HadoopPath, inner: HadoopPath) -> bool:
    return f"{inner}/".startswith(f"{str(outer).rstrip('/')}/")


def _shown(path: HadoopPath) -> str:
    return path.local or str(path)
