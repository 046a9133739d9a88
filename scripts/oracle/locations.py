"""Works out a variable's value from the words in which gdb's `info scope` gives its location."""

import re
from dataclasses import dataclass

from .machine import WORD, Machine, Unknown, apply

DWARF_OPERATORS = {"plus": "add", "minus": "sub", "div": "sdiv", "mod": "umod", "shra": "sar"}
EXPRESSION = "a complex DWARF expression:"


@dataclass(frozen=True)
class Variable:
    address: int
    name: str
    location: str
    bits: int
    is_signed: bool | None  # None for a pointer, a bool or an enum.
    text_address: int


def kind_of(variable: Variable) -> str:
    location = variable.location
    if "entry_value" in location:
        return "value at entry"
    if location.startswith("a variable in $"):
        return "register"
    if re.match("the constant|a constant", location):
        return "constant"
    return "computed" if "DW_OP_stack_value" in location else "memory"


def step(name: str, operands: list[str], stack: list[int], machine: Machine) -> None:
    """Runs one DWARF operation, such as "breg3" with the operands "8" and "[$rbx]"."""
    if name.startswith("lit"):
        stack.append(int(name.removeprefix("lit")))
    elif re.fullmatch(r"addr|const\d?[su]", name):
        stack.append(int(operands[0], 0))
    elif re.fullmatch(r"breg\d+", name):
        stack.append(machine.register(operands[1].strip("[$]")) + int(operands[0]))
    elif name == "plus_uconst":
        stack[-1] += int(operands[0])
    elif name in ("deref", "deref_size"):
        stack[-1] = machine.load(stack[-1], int(operands[0]) if operands else 8)
    elif name in ("neg", "not"):
        stack[-1] = -stack[-1] if name == "neg" else ~stack[-1]
    elif name in ("dup", "over"):
        stack.append(stack[-1 if name == "dup" else -2])
    elif name == "swap":
        stack[-2:] = stack[-1], stack[-2]
    elif name == "drop":
        stack.pop()
    else:
        apply(DWARF_OPERATORS.get(name, name), stack)


def run_expression(listing: str, size: int, machine: Machine) -> int:
    """`listing` is like "0: DW_OP_breg3 8 [$rbx] 2: DW_OP_stack_value"."""
    operations = [each.split() for each in re.split(r" ?\d+: DW_OP_", listing)[1:]]
    is_value = operations[-1] == ["stack_value"]
    stack: list[int] = []
    for name, *operands in operations[:-1] if is_value else operations:
        step(name, operands, stack, machine)
    return stack[-1] % WORD if is_value else machine.load(stack[-1], size)


def value_at_location(variable: Variable, machine: Machine) -> int:
    """Raises Unknown for what counts from the frame's base or from the function's entry."""
    location, size = variable.location, variable.bits // 8
    if match := re.fullmatch(r"a variable in \$(\w+)", location):
        return machine.register(match[1])
    if match := re.fullmatch(r"a variable at offset (-?\d+) from base reg \$(\w+)", location):
        return machine.load(machine.register(match[2]) + int(match[1]), size)
    if match := re.fullmatch(r"static storage at address (\w+)", location):
        return machine.load(int(match[1], 16), size)
    if match := re.match(r"(?:the constant|a constant with value) (-?\d+)( \(\w+\))?$", location):
        return int(match[1])
    if location.startswith(EXPRESSION) and "piece" not in location:
        return run_expression(location.removeprefix(EXPRESSION), size, machine)
    raise Unknown(location)
