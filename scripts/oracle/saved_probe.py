"""Works out the value `v` of a probe that `kprobe save` printed, as the kernel and ktrace would."""

import re

from .machine import WORD, Machine, Unknown, apply


class SavedProbe:
    def __init__(self, text: str, text_address: int):
        self.text_address = text_address
        lines = [line.split() for line in text.splitlines() if line]
        sites = [words for words in lines if words[0] == "site"]
        self.addresses = [self.address_of(site[2]) for site in sites]
        self.fields = dict(field.split("=", 1) for field in sites[0][3:])
        # "value v", or "value v TYPE FORMULA...", and perhaps a "@DISPLAY".
        value = next(words for words in lines if words[:2] == ["value", "v"])
        computed = [word for word in value[2:] if not word.startswith("@")]
        self.formula = computed[1:]
        type_name = computed[0] if computed else self.fields["v"].rpartition(":")[2]
        self.is_signed = type_name.startswith("s")
        self.bits = bits_of(type_name)

    def address_of(self, place: str) -> int:
        if not place.startswith("_text"):
            raise Unknown(place)
        return self.text_address + int(place.removeprefix("_text") or "0")

    def fetch(self, text: str, size: int, machine: Machine) -> int:
        if text == "%ip":
            return self.addresses[0] + 1  # A kprobe sees the address after its int3.
        if text.startswith("%"):
            return machine.register(text[1:])
        if text.startswith("\\"):
            return int(text[1:], 0)
        if text.startswith("@"):
            return machine.load(self.address_of(text[1:]), size)
        if load := re.fullmatch(r"([-+])u?(\d+)\((.*)\)", text):
            return machine.load(self.fetch(load[3], 8, machine) + int(load[1] + load[2]), size)
        raise Unknown(text)

    def field(self, name: str, machine: Machine) -> int:
        text, _, type_name = self.fields[name].rpartition(":")
        bits = bits_of(type_name)
        word = self.fetch(text, bits // 8, machine) % (1 << bits)
        if bit_field := re.fullmatch(r"b(\d+)@(\d+)/\d+", type_name):
            return (word >> int(bit_field[2])) % (1 << int(bit_field[1]))
        return word

    def value(self, machine: Machine) -> int:
        stack: list[int] = []
        for word in self.formula or ["$v"]:
            if word.startswith("$") and word[1:] in self.fields:
                stack.append(self.field(word[1:], machine))
            elif re.fullmatch(r"-?\d+", word):
                stack.append(int(word) % WORD)
            else:
                apply(word, stack)
        return stack[-1]


def bits_of(type_name: str) -> int:
    """32 for "u32", and for the bit field "b3@1/32"."""
    size = re.search(r"\d+$", type_name)
    return int(size[0]) if size else 64
