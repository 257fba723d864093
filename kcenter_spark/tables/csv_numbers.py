"""Which columns of a CSV file are numbers, and whether its decimal mark is a point or a comma."""

from collections.abc import Iterator, Mapping, Sequence

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import Column
from pyspark.sql import functions as sql

from kcenter_spark.errors import InputError

Evidence = dict[tuple[str, str], str]
"""For a column and a kind of cell, one such cell."""

MARKS = {".": (r"\.", "[,' \u00a0\u202f]"), ",": (",", "[.' \u00a0\u202f]")}
EXPONENT = r"([eE][-+]?\d+)?"
# No leading zeros and no more digits than the type holds: such text is a code, not a number.
WHOLE = r"0|-?[1-9]\d{0,17}"
LOSSLESS = {mark: rf"-?(0|[1-9]\d{{0,14}})({point}\d+)?([eE][-+]\d{{1,3}})?" for mark, (point, _) in MARKS.items()}
NUMBER = {
    mark: rf"[-+]?((\d+|[1-9]\d{{0,2}}({group}\d{{3}})+)({point}\d*)?|{point}\d+){EXPONENT}"
    for mark, (point, group) in MARKS.items()
}


def gather_evidence(_: int, batches: Iterator[pa.RecordBatch]) -> Iterator[Evidence]:
    evidence: Evidence = {}

    def note(name: str, kind: str, cells: pa.Array) -> None:
        if len(cells):
            evidence.setdefault((name, kind), cells[0].as_py()[:40])

    for batch in batches:
        for name in batch.schema.names:
            cells = pc.utf8_trim_whitespace(batch[name].drop_null())
            note(name, "filled", cells)
            others = _failing(cells, WHOLE)
            note(name, "not whole", others)
            for mark, rival in ((".", ","), (",", ".")):
                note(name, f"not lossless {mark}", _failing(others, LOSSLESS[mark]))
                numbers = others.filter(pc.match_substring_regex(others, f"^({NUMBER[mark]})$"))
                note(name, f"proves {mark}", _failing(numbers, NUMBER[rival]))
                note(name, f"has {mark}", numbers.filter(pc.match_substring(numbers, mark)))
            note(name, "undecodable", others.filter(pc.match_substring(others, "\ufffd")))
    yield evidence


def decimal_mark(
    evidence: Evidence, names: Sequence[str], numeric: Sequence[str], delimiter: str, options: Mapping[str, str]
) -> str:
    if "decimal" in options:
        if options["decimal"] not in MARKS:
            raise InputError(f"--read-option decimal is a point or a comma, not {options['decimal']!r}.")
        return options["decimal"]

    def example(kind: str, among: Sequence[str]) -> str | None:
        return next(
            (f"{evidence[name, kind]!r} in column {name!r}" for name in among if (name, kind) in evidence), None
        )

    remedy = "Give --read-option decimal=, or --read-option decimal=. to settle it."
    point, comma = example("proves .", numeric), example("proves ,", numeric)
    if point and comma:
        raise InputError(f"The input has both decimal marks: {point} and {comma}. Make them alike.")
    if point or comma:
        return "." if point else ","
    # The features show nothing, so the other columns of numbers must.
    shown = {
        mark
        for mark in MARKS
        for name in names
        if (name, f"proves {mark}") in evidence and (name, f"not lossless {mark}") not in evidence
    }
    unclear = example("has ,", numeric) or (example("has .", numeric) if shown == {","} else None)
    if unclear and (len(shown) != 1 or not example("has ,", numeric)):
        raise InputError(f"{unclear} may have a decimal mark or a thousands separator. {remedy}")
    return (
        next(iter(shown))
        if len(shown) == 1
        else ","
        if delimiter == ";" and not shown and not example("has .", names)
        else "."
    )


def typed(text: Column, name: str, evidence: Evidence, mark: str, role: str) -> Column:
    """`role` is number, id, text or other. Only a column whose text is lost by nothing changes its type."""
    trimmed = sql.regexp_replace(text, r"^[\s\u00a0]+|[\s\u00a0]+$", "")
    cell = sql.when(trimmed != "", trimmed)
    plain = sql.translate(sql.regexp_replace(cell, MARKS[mark][1], ""), ",", ".")
    if role == "text" or (name, "filled") not in evidence:
        return text
    if (name, "not whole") not in evidence:
        return cell.cast("long")
    if role != "id" and (name, f"not lossless {mark}") not in evidence:
        return (cell if mark == "." else sql.translate(cell, ",", ".")).cast("double")
    if role == "number":
        # Still text, so that an error can show a cell that is no number.
        return sql.when(cell.rlike(f"^({NUMBER[mark]})$"), plain).otherwise(text)
    return text


def _failing(cells: pa.Array, pattern: str) -> pa.Array:
    return cells.filter(pc.invert(pc.match_substring_regex(cells, f"^({pattern})$")))
