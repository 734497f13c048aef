"""Names of arrays that are no fields, and of numbers that are no parameters."""

import re

from ..layout import ROLES

_STANDARD = {*ROLES.values(), "name", "normals", "motion", "Points"} - {"x", "y"}
_BOOKKEEPING = re.compile(
    r"(.*[ _:/])?(ids?|index|indices|bnds|bounds|bound)"
    r"|(cell|node|point|element|block|object|material|region|part|zone|patch|proc|global|pedigree)"
    r"\w*ids?"
    r"|(.*/)?(cells|faces?|triang\w*|edges|elements|topology|connectivity|ptr|batch)"
    r"|vtk.*|gmsh:.*|mesh_(weights|normals)|file_pos|normals|t(exture)?coord\w*"
    r"|timevalue|cycle|ispatch|issurface|boundary_conditions/.*",
    re.I,
)
# Workbench ends its output parameters in -op.
_RESULT = re.compile(
    r".*-op|c_?[dlm]|(.*[ _-])?(drag|lift|torque|residuals?|results?|outputs?)([ _(\[-].*)?",
    re.I,
)


def is_bookkeeping(name: str) -> bool:
    """Numbers, bounds and connectivity, and what has a standard role that is not a field's."""
    return name in _STANDARD or _BOOKKEEPING.fullmatch(name) is not None


def may_be_parameter(name: str) -> bool:
    """Not if it is named like a result, which would tell the model its answer."""
    is_other = is_bookkeeping(name) or name.lower() == "time" or _RESULT.fullmatch(name)
    return name == "params" or not is_other
