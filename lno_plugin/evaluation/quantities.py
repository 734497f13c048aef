"""The numbers that an engineer reads off fields, as they are defined in a run's config."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import torch
from torch import Tensor

from ..data import Samples
from ..data.samples import channel_names
from ..io.walls import WALL
from ..support.plain import is_number
from .errors import channels_of

INTERIOR = "interior"
LOADS = ("force", "moment")
# The kinds that are sums over cells, and so grow with their region.
SUMS = (*LOADS, "flux", "integral")
KINDS = (*SUMS, "mean", "min", "max", "value")
_OF_LOADS = ("pressure", "shear", "shear_sign", "ambient", "density", "speed", "area")
_OWN_OPTIONS = {"force": _OF_LOADS, "moment": (*_OF_LOADS, "about", "length"), "value": ("at",)}
_AXES = {"x": [1, 0, 0], "y": [0, 1, 0], "z": [0, 0, 1]}
# The columns that every summary has.
_TAKEN = re.compile(r"name|novelty|strange|rank|split|source|rel_l2|.*_(low|high)")


@dataclass(frozen=True)
class Quantity:
    """One number for each sample. docs/quantities.md explains the options.

    Attributes:
        kind: One of `KINDS`, or "number" for a target that is one already.
        of: A field or one of its channels. For a load, its direction.
    """

    kind: str
    of: Any
    patches: list[str] = field(default_factory=list)
    scale: float = 1.0
    weight: float = 0.0
    at: list[float] | None = None
    pressure: str | None = "p"
    shear: str | None = "wallShearStress"
    shear_sign: int | None = None
    ambient: float = 0.0
    about: list[float] = field(default_factory=lambda: [0, 0, 0])
    density: float | str = 1.0
    speed: float | str = 1.0
    area: float | str | None = None
    length: float | str = 1.0

    @classmethod
    def parse(cls, options: Any) -> Self:
        """From a dict such as {"max": "stress", "patches": ["hole"]}."""
        kinds = [kind for kind in KINDS if kind in options] if isinstance(options, dict) else []
        if len(kinds) != 1:
            raise ValueError(
                f"expected one of {', '.join(KINDS)}, as in {{max:stress}}; got {options!r}"
            )
        [kind], options = kinds, dict(options)
        of, known = options.pop(kind), ("patches", "scale", "weight", *_OWN_OPTIONS.get(kind, ()))
        if unknown := sorted(options.keys() - known):
            raise ValueError(f"expected options among {', '.join(known)}, got {unknown[0]}")
        if "area" not in options and (idle := options.keys() & {"density", "speed", "length"}):
            raise ValueError(f"expected area beside {min(idle)}, for a coefficient; or use scale")
        patches = options.pop("patches", [])
        patches = [str(name) for name in (patches if isinstance(patches, list) else [patches])]
        if kind in LOADS and isinstance(of, str):
            of = _AXES.get(of, of)
        return cls(kind, of, patches, **options)

    def __post_init__(self) -> None:
        def expect(option: str, expected: str, holds: bool) -> None:
            if not holds:
                name = self.kind if option == "of" else option
                raise ValueError(f"{name}: expected {expected}, got {getattr(self, option)!r}")

        if self.kind in LOADS:
            is_direction = isinstance(self.of, str) or (_is_point(self.of) and any(self.of))
            expect("of", "x, y, z, a vector, or a parameter that is one", is_direction)
            expect("pressure", "a field, as there is no shear", bool(self.pressure or self.shear))
        else:
            expect("of", "the name of a field", isinstance(self.of, str))
        expect("at", "a point, such as [1,0]", self.kind != "value" or _is_point(self.at))
        expect("about", "a point, such as [0.25,0]", _is_point(self.about))
        expect("shear_sign", "1 or -1", self.shear_sign in (None, 1, -1))
        expect("weight", "a number of 0 or more", is_number(self.weight) and self.weight >= 0)
        for option in ("scale", "ambient"):
            expect(option, "a number", is_number(getattr(self, option)))
        for option, value in self._references.items():
            is_valid = isinstance(value, str) or (is_number(value) and value > 0)
            expect(option, "a positive number or a parameter", is_valid)

    @property
    def fields(self) -> list[str]:
        """The fields, or their channels, that it is made of."""
        names = [self.pressure, self.shear] if self.kind in LOADS else [self.of]
        return [name for name in names if name]

    @property
    def needs_a_boundary(self) -> bool:
        return self.kind in (*LOADS, "flux")

    def terms(self, batch: Samples, y: Tensor) -> Tensor:
        """(samples, points): what each point gives, before its share is applied."""
        if not self.needs_a_boundary:
            values = _pick(y, batch.fields, self.of, "field")
            return self.scale * (values[..., 0] if values.shape[-1] == 1 else values.norm(dim=-1))
        normals = batch.tensors["cell_normals"].to(y)
        if self.kind == "flux":
            return self.scale * (_vector(y, batch.fields, self.of, "field") * normals).sum(-1)
        return self.scale * self._loads(batch, y, normals)

    def _loads(self, batch: Samples, y: Tensor, normals: Tensor) -> Tensor:
        tractions = torch.zeros_like(normals)
        if self.pressure:
            pressure = _pick(y, batch.fields, self.pressure, "field")
            if pressure.shape[-1] > 1:
                raise ValueError(f"pressure: expected a field of one channel, got {self.pressure}")
            tractions = tractions + (pressure - self.ambient) * normals
        if self.shear:
            # OpenFOAM writes what the wall does to the fluid, and other solvers the opposite.
            sign = self.shear_sign or (-1 if self.shear.startswith("wallShearStress") else 1)
            tractions = tractions + sign * _vector(y, batch.fields, self.shear, "field")
        if self.kind == "moment":
            arms = in_3d(batch.output_pos.to(y)) - in_3d(y.new_tensor(self.about))
            tractions = torch.linalg.cross(*torch.broadcast_tensors(arms, tractions))

        params = batch.tensors.get("params", y.new_zeros(1, 0))[:, None].to(y)
        if isinstance(self.of, str):
            direction = _vector(params, batch.parameters, self.of, "parameter")
        else:
            direction = in_3d(y.new_tensor(self.of))
        loads = (tractions * direction).sum(-1) / direction.norm(dim=-1)
        if self.area is None:
            return loads
        density, speed, area, length = (
            _pick(params, batch.parameters, v, "parameter").norm(dim=-1) if type(v) is str else v
            for v in self._references.values()
        )
        return loads / (density * speed**2 / 2 * area * length)

    @property
    def _references(self) -> dict[str, Any]:
        area = 1 if self.area is None else self.area
        return {"density": self.density, "speed": self.speed, "area": area, "length": self.length}


def parse_quantities(given: Any) -> dict[str, Quantity]:
    """The option `quantities`, by name."""
    if not isinstance(given, Mapping | None):
        raise ValueError(f"quantities: expected {{NAME:{{max:FIELD}},...}}, got {given!r}")
    parsed = {}
    for name, options in (given or {}).items():
        if not re.fullmatch(r"[A-Za-z]\w*", str(name), re.ASCII) or _TAKEN.fullmatch(name):
            raise ValueError(
                f"quantities: expected names of letters, digits and _, other than those of a "
                f"summary's own columns; got {name!r}"
            )
        try:
            parsed[name] = Quantity.parse(options)
        except ValueError as error:
            raise ValueError(f"quantities.{name}: {error}") from None
    return parsed


def regions_of(quantities: Mapping[str, Quantity]) -> list[str]:
    """The blocks of a mesh that are measured for them."""
    named = (patch for quantity in quantities.values() for patch in quantity.patches)
    return list(dict.fromkeys([INTERIOR, WALL, *named]))


def in_3d(vectors: Tensor) -> Tensor:
    return torch.nn.functional.pad(vectors, (0, 3 - vectors.shape[-1]))


def _pick(values: Tensor, sizes: dict[str, int], name: str, what: str) -> Tensor:
    """The channels of one named array, or one channel such as `U:0`."""
    if name in sizes:
        return values[..., channels_of(sizes)[name]]
    if name in (channels := channel_names(sizes)):
        return values[..., channels.index(name), None]
    advice = "; add it to data.targets, or set shear to null" if name == "wallShearStress" else ""
    raise ValueError(f"expected a {what} among {list(sizes)}, got {name!r}{advice}")


def _vector(values: Tensor, sizes: dict[str, int], name: str, what: str) -> Tensor:
    vectors = _pick(values, sizes, name, what)
    if vectors.shape[-1] not in (2, 3):
        raise ValueError(f"expected a {what} that is a vector, got {name!r}")
    return in_3d(vectors)


def _is_point(value: Any) -> bool:
    return isinstance(value, list) and 1 <= len(value) <= 3 and all(map(is_number, value))
