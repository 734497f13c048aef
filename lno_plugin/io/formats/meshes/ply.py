"""VTK crashes the process on a damaged PLY file, so its structure is checked first."""

import re
import struct
from pathlib import Path

_CODES = {"char": "b", "uchar": "B", "short": "h", "ushort": "H", "int": "i", "uint": "I"}
_CODES |= {"int8": "b", "uint8": "B", "int16": "h", "uint16": "H", "int32": "i", "uint32": "I"}
_CODES |= {"float": "f", "double": "d", "float32": "f", "float64": "d"}
_TYPE = "|".join(_CODES)
_PROPERTY = rf"property (?:list ({_TYPE}) )?({_TYPE}) (\w+)\n"
_ELEMENT = rf"element (\w+) (\d+)\n((?:{_PROPERTY})+)"
_HEADER = rf"ply\nformat (ascii|binary_little_endian|binary_big_endian) 1\.0\n(?:{_ELEMENT})+"


def check_ply(path: Path) -> None:
    head, _, rest = path.read_bytes().partition(b"end_header")
    lines = [" ".join(line.split()) for line in head.decode("latin-1").splitlines()]
    header = "".join(f"{line}\n" for line in lines if not line.startswith(("comment", "obj_info")))
    if not (match := re.fullmatch(_HEADER, header)) or not rest.startswith((b"\n", b"\r\n")):
        raise ValueError("expected a whole mesh, got a damaged PLY header")
    body, is_text = rest.partition(b"\n")[2], match[1] == "ascii"
    words, order = body.split() if is_text else [], ">" if "big" in match[1] else "<"
    place, end = 0, len(words if is_text else body)

    def size(kind: str) -> int:
        return 1 if is_text else struct.calcsize(_CODES[kind])

    for name, count, listing, *_ in re.findall(_ELEMENT, header):
        properties = re.findall(_PROPERTY, listing)
        if name == "face" and not any(p[0] and p[2].startswith("vertex_ind") for p in properties):
            raise ValueError("expected a whole mesh, got PLY faces without vertices")
        if not any(counter for counter, _, _ in properties):
            place += int(count) * sum(size(kind) for _, kind, _ in properties)
            continue
        for counter, kind, _ in (each for _ in range(min(int(count), end)) for each in properties):
            length = 1
            if counter and place + size(counter) <= end:
                code = order + _CODES[counter]
                length = int(words[place] if is_text else struct.unpack_from(code, body, place)[0])
                place += size(counter)
            place += abs(length) * size(kind)
    if place > end:
        raise ValueError("expected a whole mesh, got a file that ends before its last element")
