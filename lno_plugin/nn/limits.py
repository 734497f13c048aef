"""The sizes that a model may have. Every model checks them here, before it allocates."""

MAX_LAYERS = 1024
MAX_PARAMETERS = 2**32
_MAY_BE_ZERO = (
    "in_channels",
    "n_layers",
    "mlp_layers",
    "param_channels",
    "query_channels",
    "n_references",
)


def check_counts(**sizes: object) -> None:
    """Refuse sizes that are no whole numbers, or too small to make a layer of."""
    for name, size in sizes.items():
        least = 0 if name in _MAY_BE_ZERO else 1
        if type(size) is not int or size < least:
            raise ValueError(f"{name}: expected an integer of at least {least}, got {size!r}")


def check_limits(layers: int, parameters: int) -> None:
    """Refuse a model that would take minutes to build, or all memory.

    `parameters` is reckoned from the sizes, and may leave out biases and norms.
    """
    if layers > MAX_LAYERS or parameters > MAX_PARAMETERS:
        raise ValueError(
            f"expected a model of at most {MAX_LAYERS} layers and {MAX_PARAMETERS:,} parameters, "
            f"got sizes that make {layers:,} layers and about {parameters:,} parameters"
        )


def check_heads(hidden_channels: int, n_heads: int) -> None:
    """Refuse a width that attention cannot share out evenly among its heads."""
    if hidden_channels % n_heads:
        raise ValueError(
            f"hidden_channels: expected a multiple of {n_heads=}, got {hidden_channels}"
        )
