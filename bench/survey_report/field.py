"""Typed access to parsed JSON, with errors that name the field."""

from __future__ import annotations

import json
from dataclasses import dataclass

from survey_report import ReportError

# No measurement lies outside this range, and no product or ratio of figures inside it overflows.
SMALLEST, LARGEST = 1e-30, 1e30


@dataclass(frozen=True)
class Field:
    value: object  # None if it is null or absent. Every number is a float.
    path: str = ""

    def error(self, expected: str) -> ReportError:
        return ReportError(f"{self.path or 'the top level'} must be {expected}, but is {self.described()}")

    def described(self) -> str:
        if self.value is None:
            return "missing"
        if isinstance(self.value, (list, dict)):
            return "a list" if isinstance(self.value, list) else "an object"
        written = json.dumps(self.value, ensure_ascii=False).removesuffix(".0")
        return written if len(written) <= 60 else written[:60] + "..."

    def __getitem__(self, name: str) -> Field:
        if not isinstance(self.value, dict):
            raise self.error("an object")
        return Field(self.value.get(name), f"{self.path}.{name}" if self.path else name)

    def items(self) -> list[Field]:
        """An absent list is an empty one."""
        if self.value is None:
            return []
        if not isinstance(self.value, list):
            raise self.error("a list")
        return [Field(item, f"{self.path}[{index}]") for index, item in enumerate(self.value)]

    def text(self, default: str | None = None) -> str:
        value = default if self.value is None else self.value
        if not isinstance(value, str):
            raise self.error("text")
        return value

    def flag(self) -> bool:
        if not isinstance(self.value, bool):
            raise self.error("true or false")
        return self.value

    def signed(self) -> float:
        if not isinstance(self.value, float):
            raise self.error("a number")
        if self.value and not SMALLEST <= abs(self.value) <= LARGEST:
            raise self.error(f"a number of a size from {SMALLEST} to {LARGEST}")
        return self.value

    def number(self, *, zero: bool = False) -> float:
        value = self.value
        if not isinstance(value, float) or not (value > 0 or (zero and value == 0)):
            raise self.error("zero or a positive number" if zero else "a positive number")
        return self.signed()

    def integer(self, *, zero: bool = False) -> int:
        value = self.number(zero=zero)
        if not value.is_integer():
            raise self.error("a whole number")
        return int(value)
