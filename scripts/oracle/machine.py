"""Registers and memory that hold arbitrary values, and arithmetic on 64-bit words."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass

WORD = 2**64


class Unknown(Exception):
    """A value depends on something that is not modelled here."""


def signed(word: int, bits: int = 64) -> int:
    word %= 1 << bits
    return word - (1 << bits) if word >> (bits - 1) else word


def divide_signed(left: int, right: int) -> int:
    quotient = abs(signed(left)) // abs(signed(right))
    return quotient if (signed(left) < 0) == (signed(right) < 0) else -quotient


OPERATORS: dict[str, Callable[[int, int], int]] = {
    "add": lambda left, right: left + right,
    "sub": lambda left, right: left - right,
    "mul": lambda left, right: left * right,
    "sdiv": divide_signed,
    "udiv": lambda left, right: left // right,
    "umod": lambda left, right: left % right,
    "and": lambda left, right: left & right,
    "or": lambda left, right: left | right,
    "xor": lambda left, right: left ^ right,
    "shl": lambda left, right: left << min(right, 64),
    "shr": lambda left, right: left >> min(right, 64),
    "sar": lambda left, right: signed(left) >> min(right, 64),
    "eq": lambda left, right: left == right,
    "ne": lambda left, right: left != right,
    "lt": lambda left, right: signed(left) < signed(right),
    "le": lambda left, right: signed(left) <= signed(right),
    "gt": lambda left, right: signed(left) > signed(right),
    "ge": lambda left, right: signed(left) >= signed(right),
}


def apply(operator: str, stack: list[int]) -> None:
    """Replaces the two words on top of the stack with the result."""
    if operator not in OPERATORS:
        raise Unknown(operator)
    right, left = stack.pop(), stack.pop()
    try:
        stack.append(OPERATORS[operator](left % WORD, right % WORD) % WORD)
    except ZeroDivisionError as error:
        raise Unknown(operator) from error


@dataclass(frozen=True)
class Machine:
    seed: int

    def _noise(self, key: str) -> bytes:
        return hashlib.sha256(f"{self.seed} {key}".encode()).digest()

    def register(self, name: str) -> int:
        """By gdb's name, "rdi", or the kernel's, "di"."""
        return int.from_bytes(self._noise(name.removeprefix("r"))[:8], "little")

    def load(self, address: int, size: int) -> int:
        data = bytes(self._noise(hex((address + index) % WORD))[0] for index in range(size))
        return int.from_bytes(data, "little")
