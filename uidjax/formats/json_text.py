"""JSON text, for the formats that are written in it."""

import json
from collections import Counter
from pathlib import Path
from typing import Any

from uidjax.errors import ModelError
from uidjax.formats.files import read_text
from uidjax.formats.numbers import float_parser


def read_json(path: Path) -> Any:
    text = read_text(path)
    try:
        return json.loads(text, object_pairs_hook=_without_repeats, parse_float=float_parser(text))
    except json.JSONDecodeError as error:
        is_cut_off = text.find("}", error.pos) < 0 or error.msg.startswith("Unterminated")
        hint = (
            "The file seems to be cut off."
            if is_cut_off
            else "JSON needs straight double quotes and commas between items, and has no comments or trailing commas."
        )
        problem = error.msg.removesuffix(" at").removesuffix(" starting")
        raise ModelError(f"Line {error.lineno}, column {error.colno}: not valid JSON ({problem}). {hint}") from None
    except ModelError:
        raise
    except ValueError:
        raise ModelError("A number has thousands of digits. Write it with an exponent.") from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    entries = dict(pairs)
    if len(entries) < len(pairs):
        key = Counter(key for key, _ in pairs).most_common(1)[0][0]
        owner = f"Node {entries['name']!r}" if "name" in entries else "An object"
        raise ModelError(f"{owner} has the key {key!r} twice. Remove one.")
    return entries
