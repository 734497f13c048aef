import pytest
import torch

from lno_plugin import LNO
from tests.invariances import assert_same, example


def without(inputs, *names):
    return {name: value for name, value in inputs.items() if name not in names}


def test_encode_then_decode_is_forward(build):
    model, inputs = build(), example()
    latent = model.encode(**without(inputs, "query", "query_features"))
    u = model.decode(latent, inputs["query"], query_features=inputs["query_features"])
    assert_same(u, model(**inputs))
    larger = without(example(points=200), "query", "query_features")
    assert model.encode(**larger).shape == latent.shape


def test_without_queries_the_answer_is_at_the_points(build):
    model, inputs = build(), example(queries=23)
    mask = torch.rand(3, 23) < 0.7
    expected = model(**inputs | {"query": inputs["pos"]}, mask=mask, query_mask=mask)
    assert_same(model(**without(inputs, "query"), mask=mask), expected)


@pytest.mark.parametrize("free_queries", [False, True])
@pytest.mark.parametrize("shared", [False, True])
def test_bind_embeds_the_mesh_once(build, shared, free_queries):
    model, inputs = build(tile_size=10), example(shared, queries=23)
    mesh = {"pos": inputs["pos"], "weights": inputs["weights"]}
    mesh["query"] = inputs["query"] if free_queries else None
    samples = [without(example(queries=23), *mesh) for _ in range(2)]
    expected = [model(**mesh, **sample) for sample in samples]

    predict = model.bind(**mesh)
    model.network.trunk.forward = None
    assert_same([predict(**sample) for sample in samples], expected)


def test_shared_positions_go_through_the_trunk_once(build):
    model, rows = build(query_channels=0), []
    model.network.trunk.register_forward_hook(lambda _, i, __: rows.append(i[0].shape[:2].numel()))
    model(**without(example(shared=True), "query", "query_features"))
    assert sum(rows) == 23


@pytest.mark.parametrize("param_channels", [0, 3])
def test_geometry_alone_on_a_shared_mesh(build, param_channels):
    model = build(in_channels=0, param_channels=param_channels)
    inputs = example(shared=True) | {"x": None} | ({} if param_channels else {"params": None})
    assert_same(model(**inputs), model(**inputs | {"pos": inputs["pos"].expand(3, -1, -1)}))


def test_no_queries_give_an_empty_answer(build):
    assert build()(**example(queries=0)).shape == (3, 0, 3)


def test_arguments_rebuild_the_model(build):
    model, inputs = build(bounds=[(0, 2), (-1, 1)]), example()
    twin = LNO(**model.arguments).double()
    twin.load_state_dict(model.state_dict())
    assert_same(twin(**inputs), model(**inputs))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_autocast_stays_close_and_tells_nearby_queries_apart(dtype):
    model = LNO(in_channels=1, out_channels=1, pos_dim=1)
    x, pos = torch.randn(1, 1024, 1), torch.linspace(0, 1, 1024)[:, None]
    exact = model(x, pos)
    with torch.autocast("cpu", dtype):
        rough = model(x, pos)
    assert rough.dtype == torch.float32
    assert (rough - exact).norm() < 0.03 * exact.norm()
    assert len(rough.unique()) > 1000


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("x", torch.ones(3, 23, 5), r"x: expected .*points=23, in_channels=2\), got \(3, 23, 5\)"),
        ("x", torch.ones(23, 2), r"x: expected shape \(batch=3, .*got \(23, 2\)"),
        ("x", torch.ones(3, 22, 2), r"points=23.*got \(3, 22, 2\)"),
        ("x", None, r"x: expected .*in_channels=2\), got None"),
        ("pos", torch.ones(23, 3), r"if shared, \(points, pos_dim=2\), got \(23, 3\)"),
        ("pos", torch.ones(3, 0, 2), r"at least one sample and one point, got shape \(3, 0, 2\)"),
        ("query", torch.ones(2, 11, 2), r"query: expected shape \(batch=3.*got \(2, 11, 2\)"),
        ("weights", torch.ones(3, 23, 1), r"weights: expected .*got \(3, 23, 1\)"),
        ("params", None, r"params: expected .*param_channels=3\), got None"),
        ("query_features", torch.ones(3, 23, 2), r"queries=11.*got \(3, 23, 2\)"),
        ("mask", torch.ones(3, 23), r"mask: expected bool.*got torch.float32"),
        ("pos", [[0.0, 1.0]], r"pos: expected a torch.Tensor, got list"),
    ],
)
def test_wrong_inputs_say_what_was_expected_and_what_came(build, name, value, message):
    with pytest.raises((ValueError, TypeError), match=message):
        build()(**example() | {name: value})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"n_latents": 0}, "n_latents: expected an integer of at least 1, got 0"),
        ({"hidden_channels": "64"}, "hidden_channels: expected an integer .* got '64'"),
        ({"n_heads": 3}, "expected a multiple of n_heads=3, got 16"),
        ({"bounds": [(0, 0), (1, 1)]}, "expected 2 pairs .* low < high; got"),
        ({"bounds": (0, 1)}, r"expected 2 pairs .* got \(0, 1\)"),
        ({"tile_size": 0}, "tile_size: expected a positive integer or None, got 0"),
        ({"architecture": "fno"}, "expected rotary, paper or paper_untied, got 'fno'"),
    ],
)
def test_wrong_options_say_what_was_expected_and_what_came(build, arguments, message):
    with pytest.raises(ValueError, match=message):
        build(**arguments)


def test_a_foreign_state_dict_is_refused():
    with pytest.raises(ValueError, match=r"authors' LNO.*got one with 2 entries"):
        LNO.from_reference(torch.nn.Linear(2, 2).state_dict())
