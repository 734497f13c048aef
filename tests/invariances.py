"""What must not change an operator's output. Each check takes any callable with LNO's signature."""

from functools import partial

import torch

assert_same = partial(torch.testing.assert_close, rtol=1e-9, atol=1e-11)


def example(shared=False, batch=3, points=23, queries=11, pos_dim=2, scale=1.0):
    """Every argument but the masks, in float64, for a model with 2, 3 and 2 input channels."""
    lead = () if shared else (batch,)
    rand = partial(torch.rand, dtype=torch.float64)
    return {
        "x": rand(batch, points, 2) * 4 - 2,
        "pos": rand(*lead, points, pos_dim) * scale,
        "query": rand(*lead, queries, pos_dim) * scale,
        "weights": rand(*lead, points) + 0.1,
        "params": rand(batch, 3),
        "query_features": rand(batch, queries, 2),
    }


def _pick_points(inputs, index):
    return inputs | {
        "x": inputs["x"][:, index],
        "pos": inputs["pos"][..., index, :],
        "weights": inputs["weights"][..., index],
    }


def _pick_queries(inputs, index):
    return inputs | {name: inputs[name][..., index, :] for name in ("query", "query_features")}


def _pick_sample(inputs, i):
    shared = ("pos", "query", "weights") if inputs["pos"].ndim == 2 else ()
    return {name: t if name in shared else t[i : i + 1] for name, t in inputs.items()}


def point_order(model, inputs):
    shuffled = _pick_points(inputs, torch.randperm(inputs["x"].shape[1]))
    assert_same(model(**shuffled), model(**inputs))


def other_samples(model, inputs):
    alone = [model(**_pick_sample(inputs, i)) for i in range(len(inputs["x"]))]
    assert_same(torch.cat(alone), model(**inputs))


def other_queries(model, inputs):
    assert_same(model(**_pick_queries(inputs, [7, 2])), model(**inputs)[:, [7, 2]])


def splitting_a_point(model, inputs):
    doubled = _pick_points(inputs, [*range(inputs["x"].shape[1]), 0])
    assert not torch.allclose(model(**doubled), model(**inputs), rtol=0, atol=1e-7)
    doubled["weights"][..., [0, -1]] /= 2
    assert_same(model(**doubled), model(**inputs))


def unit_of_the_weights(model, inputs):
    assert_same(model(**inputs | {"weights": inputs["weights"] * 1e-9}), model(**inputs))


def padding(model, inputs):
    mask, query_mask = (torch.rand(inputs[n].shape[:2]) < 0.6 for n in ("x", "query_features"))
    mask[:, :5], mask[:, -1], query_mask[:, 0], query_mask[:, -1] = False, True, False, True
    padded = {name: tensor.clone() for name, tensor in inputs.items()}
    for real, names in ((mask, "x pos weights"), (query_mask, "query query_features")):
        for name in names.split():
            shared = inputs["pos"].ndim == 2 and name in ("pos", "query", "weights")
            padded[name][~(real.any(0) if shared else real)] = torch.nan

    u = model(**padded, mask=mask, query_mask=query_mask)

    assert not u[~query_mask].any()
    for i in range(len(u)):
        alone = _pick_queries(_pick_points(_pick_sample(inputs, i), mask[i]), query_mask[i])
        assert_same(u[i, query_mask[i]], model(**alone)[0])


CHECKS = [
    point_order,
    other_samples,
    other_queries,
    splitting_a_point,
    unit_of_the_weights,
    padding,
]
