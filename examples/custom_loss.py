"""Trains on Darcy flow with a loss that cares most about the left third of the domain."""

from lno_plugin import dataset, train

DARCY = dataset("darcy", resolution=22, n_train=400, n_val=40, n_test=40)


def mostly_left(prediction, batch):
    """All is in the data's units: the prediction, the targets `y` and their positions `query`."""
    weight = 0.1 + (batch.query[..., :1] < 1 / 3)
    error = (weight * (prediction - batch.y)).norm(dim=1)
    return (error / (weight * batch.y).norm(dim=1)).mean()


def errors(loss, epochs=10):
    """The relative L2 errors on the left and elsewhere."""
    run = train(DARCY, loss=loss, epochs=epochs)
    test = run.splits.samples["test"][range(40)]
    wrong, is_left = run.model(test.tensors["x"]) - test.y, test.output_pos[0, :, 0] < 1 / 3
    return [(wrong[:, part].norm() / test.y[:, part].norm()).item() for part in (is_left, ~is_left)]


if __name__ == "__main__":
    for name, loss in {"default": "l2", "mostly left": mostly_left}.items():
        print("{}: {:.2%} on the left, {:.2%} elsewhere".format(name, *errors(loss)))
