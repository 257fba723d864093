"""How a CSV file is laid out: clevercsv's findings, and the line that is its header."""

import codecs
import csv
import io
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import clevercsv
from clevercsv.encoding import get_encoding

from kcenter_spark.errors import InputError
from kcenter_spark.tables.columns import matching
from kcenter_spark.tables.hadoop import HadoopPath

HEAD_BYTES = 1 << 19
DETECTION_CHARACTERS = 1 << 14
DELIMITERS = [",", ";", "\t", "|"]
JAVA_NAMES = {
    "ascii": "UTF-8",
    "utf-8-sig": "UTF-8",
    "utf-16-le": "UTF-16LE",
    "utf-16-be": "UTF-16BE",
    "mac-roman": "MacRoman",
}


@dataclass(frozen=True)
class CsvLayout:
    encoding: str
    delimiter: str
    names: tuple[str, ...]
    above_data: tuple[tuple[str, ...], ...]
    """The header and any title rows."""
    line_end: str
    is_spaced: bool
    """Whether a space follows each delimiter."""

    @property
    def spark_options(self) -> dict[str, str]:
        text = {"encoding": JAVA_NAMES.get(self.encoding, self.encoding), "linesep": self.line_end}
        return text | {"sep": self.delimiter, "escape": '"', "ignoreleadingwhitespace": str(self.is_spaced)}


def inspect(file: HadoopPath, features: Sequence[str], options: Mapping[str, str]) -> CsvLayout:
    """`options` has lower-case keys, and wins over what is found."""

    def decoded(head: Path) -> tuple[str, str]:
        content = head.read_bytes()
        # Digits and delimiters say nothing of the encoding, and mislead the detector when they are most of the file.
        head.write_bytes(re.sub(rb"[\d\s.,;|-]+", b" ", content))
        name = options.get("encoding") or options.get("charset") or get_encoding(head, try_cchardet=False)
        try:
            return codecs.lookup(name or "").name, content.decode(name, "replace").lstrip("\ufeff").replace("\0", "")
        except LookupError:
            raise InputError(
                f"{file.name} is not text in the encoding {name}. Give --format, or --read-option encoding=NAME."
            ) from None

    encoding, text = file.get(decoded, head=HEAD_BYTES)
    delimiter = (options.get("sep") or options.get("delimiter") or "").replace("\\t", "\t")
    if not delimiter:
        sample = (
            text
            if len(text) < DETECTION_CHARACTERS
            else "".join(text[:DETECTION_CHARACTERS].splitlines(True)[:-1] or [text])
        )
        dialect = clevercsv.Detector().detect(sample, delimiters=DELIMITERS)
        delimiter = (dialect and dialect.delimiter) or ","
    if len(delimiter) > 1:
        raise InputError(f"The delimiter must be one character, not {delimiter!r}.")
    csv.field_size_limit(2 * HEAD_BYTES)
    quote = options.get("quote") or '"'
    rows, unstripped = (
        [
            tuple(row)
            for row in csv.reader(
                io.StringIO(text, newline=""), delimiter=delimiter, quotechar=quote, skipinitialspace=skip
            )
        ]
        for skip in (True, False)
    )
    line_end = "\r" if "\r" in text and "\n" not in text else "\n"
    if options.get("header", "").lower() == "false":
        return CsvLayout(
            encoding, delimiter, tuple(f"_c{place}" for place in range(max(map(len, rows)))), (), line_end, False
        )
    header = _header_row(file.name, [[cell.strip() for cell in row] for row in rows], features, "header" in options)
    is_spaced = len(rows[header]) > 1 and all(cell.startswith(" ") for cell in unstripped[header][1:])
    return CsvLayout(encoding, delimiter, _names(rows[header]), tuple(rows[: header + 1]), line_end, is_spaced)


def _header_row(file: str, rows: Sequence[Sequence[str]], features: Sequence[str], is_promised: bool) -> int:
    """The first row that holds every feature's name. Without one, the first full row, so that an error can list it."""
    filled = [sum(map(bool, row)) for row in rows]
    if not any(filled):
        raise InputError(f"{file} has no rows. Check the path.")
    typical = sorted(filter(None, filled))[sum(map(bool, filled)) // 2]
    # A title may match a pattern, but it fills only one cell.
    named = (
        at
        for at, row in enumerate(rows)
        if filled[at] >= min(2, typical) and all(matching(row, each) for each in features)
    )
    first_full = next(at for at, count in enumerate(filled) if count >= typical)
    header = next(named, None) if features else None
    row = rows[first_full if header is None else header]
    numbers = [cell for cell in row if re.fullmatch(r"[-+]?[\d.,]+([eE][-+]?\d+)?", cell)]
    is_named_outright = header is not None and all(each in row for each in features)
    if (
        numbers
        and not (is_promised or is_named_outright)
        and (header is None or any(matching(numbers, each) for each in features))
    ):
        raise InputError(
            f"{file} seems to have no header: its first row is {', '.join(row[:8])}.\n"
            "Give --read-option header=false to name the columns _c0, _c1, ..., "
            "or header=true if those are their names."
        )
    return first_full if header is None else header


def _names(header: Sequence[str]) -> tuple[str, ...]:
    names = [cell.strip() or f"_c{place}" for place, cell in enumerate(header)]
    folded = [name.lower() for name in names]
    return tuple(name if folded.count(name.lower()) == 1 else f"{name}_c{place}" for place, name in enumerate(names))
