# Run by scripts/variables. Draws a function, one of its instructions, and one of the whole numbers
# or pointers that gdb can locate there, until it has as many as the environment's REQUEST asks for.
python
import json, os, random, re, subprocess

request = json.loads(os.environ["REQUEST"])
chance = random.Random(request["seed"])
architecture = gdb.selected_inferior().architecture()
SCALARS = (gdb.TYPE_CODE_INT, gdb.TYPE_CODE_BOOL, gdb.TYPE_CODE_ENUM, gdb.TYPE_CODE_PTR)
# The kernel patches some calls, jumps and no-ops, and so takes no probe on them.
NOT_DRAWN = re.compile(r"call|jmp|nop|xchg +%ax|ud2|int3|endbr|cs ")

addresses, functions = {}, []
symbols = subprocess.check_output(["nm", "-nS", gdb.objfiles()[0].filename], text=True)
for words in map(str.split, symbols.splitlines()):
    addresses[words[-1]] = int(words[0], 16) if len(words) > 2 else None
    if len(words) == 4 and words[2] in "tT" and int(words[1], 16) > 0:
        functions.append((int(words[0], 16), int(words[1], 16)))
functions = [each for each in functions if addresses["_stext"] <= each[0] < addresses["_etext"]]


def draw_address():
    start, size = chance.choice(functions)
    code = architecture.disassemble(start, start + size - 1)
    has_ftrace_site = any("__fentry__" in each["asm"] for each in code[:2])
    instruction = chance.choice(code)
    if has_ftrace_site and not NOT_DRAWN.match(instruction["asm"]):
        return instruction["addr"]


def locations_at(address):
    """gdb's words for each variable of the innermost function, where they apply to the address."""
    found = {}
    for entry in gdb.execute("info scope *%#x" % address, to_string=True).split("\nSymbol ")[1:]:
        name, _, text = " ".join(entry.split()).partition(" is ")
        text = re.sub(r" ?, length \d+\.$| ?Base address 0x\w+", "", text)
        if text.startswith("multi-location"):
            ranges = re.findall(r"Range (0x\w+)-(0x\w+): (.*?)(?= Range 0x|$)", text)
            covering = [each for low, high, each in ranges if int(low, 16) <= address < int(high, 16)]
            text = covering[0] if covering else "optimized out"
        found.setdefault(name, []).append(text.strip())
    # A name that is declared twice has no one answer.
    return {name: texts[0] for name, texts in found.items() if len(texts) == 1}


def draw_variable(address):
    candidates = []
    for name, location in sorted(locations_at(address).items()):
        symbol = gdb.lookup_symbol(name, gdb.block_for_pc(address))[0]
        if location.startswith("optimized out") or not symbol:
            continue
        if not (symbol.is_variable or symbol.is_argument):
            continue
        kind = symbol.type.strip_typedefs()
        if kind.code in SCALARS and kind.sizeof <= 8:
            candidates.append({
                "address": address, "name": name, "location": location, "bits": 8 * kind.sizeof,
                "is_signed": kind.is_signed if kind.code == gdb.TYPE_CODE_INT else None,
                "text_address": addresses["_text"],
            })
    return chance.choice(candidates) if candidates else None


drawn = []
while len(drawn) < request["count"]:
    address = draw_address()
    try:
        variable = address and draw_variable(address)
    except (gdb.error, RuntimeError):  # It has no debuginfo there, or cannot print an operation.
        continue
    if variable:
        drawn.append(variable)
with open(request["output"], "w") as output:
    json.dump(drawn, output)
end
