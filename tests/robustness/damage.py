"""Random changes to bytes, to pickles and to JSON. Those that keep the syntax reach the checks behind it."""

import copy
import pickle
import pickletools
import re

NUMBERS = [0, 1, 2, 3, 7, 64, 65, 255, -1, -2, 2**31, 2**32, 2**40, 2**62, 2**63 - 1, 2**63, 2**64, -(2**63), 10**400]
VALUES = [None, True, 0.5, 1e308, float("nan"), "", "cpu", "meta", "cuda:9", "é\0", "\ud800", [], [[]], [0] * 70, {}]


def in_bytes(data, chance, words=()):
    for _ in range(chance.choice([1, 1, 2, 4])):
        start, other = chance.randrange(len(data) + 1), chance.randrange(len(data) + 1)
        width = chance.choice([1, 1, 2, 4, 8])
        number = (chance.choice(NUMBERS) % 256**width).to_bytes(width, "little")
        stop, piece = chance.choice([
            (start + 1, chance.randbytes(1)),
            (start + width, number),
            (start + width, b""),
            (start, data[other : other + chance.randrange(40)] * chance.choice([1, 1, 30])),
            (len(data) if chance.random() < 0.3 else start, b""),
            *[(start + chance.randrange(3), chance.choice(words)) for _ in range(6 if words else 0)],
        ])  # fmt: skip
        data = data[:start] + piece + data[stop:]
    return data


def in_text(data, chance, words):
    """Half of the time, it replaces a whole word or number."""
    if chance.random() < 0.5:
        return in_bytes(data, chance, words)
    found = list(re.finditer(rb"\w+", data))
    old = chance.choice(found)
    new = chance.choice([chance.choice(found)[0], chance.choice(words), b"%d" % chance.choice(NUMBERS)])
    return data[: old.start()] + new + data[old.end() :]


def pickle_length(data):
    return list(pickletools.genops(data))[-1][2] + 1


def instructions(pickled):
    found = [(opcode, position) for opcode, _, position in pickletools.genops(pickled)]
    ends = [position for _, position in found[1:]] + [len(pickled)]
    return [(opcode, pickled[start:end]) for (opcode, start), end in zip(found, ends, strict=True)]


def in_pickle(parts, chance):
    """`parts` are its instructions. Most changes put one thing on the stack in place of another."""
    codes = [code for _, code in parts]
    pushes = [at for at, (opcode, _) in enumerate(parts) if len(opcode.stack_after) == 1 and not opcode.stack_before]
    for _ in range(chance.choice([1, 1, 2])):
        at = chance.choice(pushes if chance.random() < 0.9 else range(len(codes)))
        alike = [code for opcode, code in parts if opcode is parts[at][0]]
        value = chance.choice(NUMBERS if chance.random() < 0.7 else VALUES)
        literal = pickletools.optimize(pickle.dumps(value, 2))[2:-1]
        codes[at] = chance.choice([literal, literal, chance.choice(alike), chance.choice([b"", *codes])])
    return b"".join(codes)


def _places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from _places(value[key])


def in_tree(tree, chance):
    tree = copy.deepcopy(tree)
    places = list(_places(tree))
    parent, key = chance.choice(places)
    alike = [other[name] for other, name in places if name == key]
    if chance.random() < 0.1:
        del parent[key]
    else:
        parent[key] = copy.deepcopy(chance.choice(chance.choice([NUMBERS, VALUES, alike])))
    return tree
