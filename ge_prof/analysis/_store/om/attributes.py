"""The attributes of a model, its operators and their tensors.

From CANN 8 on, keys and texts are stored once, in the model's lists, and referred to by number.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from ge_prof.analysis._store.om.messages import parse
from ge_prof.analysis._store.om.partitions import BadModel

DIGIT_BASE = 127
MAX_TEXT = 4096


def text_of(data: bytes) -> str:
    return data[:MAX_TEXT].decode(errors="replace")


def _key_of(number: int) -> bytes:
    digits = [number % DIGIT_BASE + 1]
    while number := number // DIGIT_BASE:
        digits.append(number % DIGIT_BASE + 1)
    return bytes([0, *digits])


class Dictionary:
    def __init__(self, of_model: Iterable[Any] = ()) -> None:
        self.keys: dict[bytes, tuple[bytes, bool]] = {}
        self.texts: list[bytes] = []
        if of_model:
            own = Attributes(of_model, Dictionary())
            self.texts = list(own.value("attr_value_enum").list.texts)
            names = own.value("attr_name_enum").list.texts
            are_texts = own.value("attrs_use_string_value").list.flags
            self.keys = {
                name: (_key_of(number), bool(is_text))
                for number, (name, is_text) in enumerate(zip(names, are_texts))
            }


class Attributes:
    """One that is absent is empty, or None."""

    def __init__(self, entries: Iterable[Any], dictionary: Dictionary) -> None:
        self._entries, self._dictionary = {x.key: x for x in entries}, dictionary

    def _find(self, name: str) -> tuple[Any, bool]:
        """Its value, and whether its texts are numbers in the dictionary."""
        key, is_numbered = self._dictionary.keys.get(name.encode(), (b"", False))
        if not key or key not in self._entries:
            key, is_numbered = name.encode(), False
        entry = self._entries.get(key)
        return parse("Value", entry.value if entry else b""), is_numbered

    def _looked_up(self, number: int) -> bytes:
        if not 0 <= number < len(self._dictionary.texts):
            raise BadModel("damaged: an attribute refers to a text that is not there")
        return self._dictionary.texts[number]

    def value(self, name: str) -> Any:
        return self._find(name)[0]

    def number(self, name: str) -> int | None:
        value = self.value(name)
        return next((getattr(value, x) for x in ("number", "flag") if value.HasField(x)), None)

    def numbers(self, name: str) -> list[int] | None:
        value = self.value(name)
        return list(value.list.numbers) if value.HasField("list") else None

    def text(self, name: str) -> str | None:
        value, is_numbered = self._find(name)
        return text_of(self._looked_up(value.number) if is_numbered else value.text) or None

    def texts(self, name: str) -> list[str]:
        value, is_numbered = self._find(name)
        texts = map(self._looked_up, value.list.numbers) if is_numbered else value.list.texts
        return list(map(text_of, texts))
