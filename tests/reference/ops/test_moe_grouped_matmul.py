"""Both products, against PyTorch's of one weight for each row."""

import numpy as np

from hipclaim.ops.user.results import UNWRITTEN
from support.drawn_problems import assert_close, problems


def groups_of(offsets, rows):
    return np.searchsorted(offsets.ravel(), np.arange(rows), "right") - 1


def test_each_row_meets_its_experts_weights(torch):
    seen = set()
    for attrs, given, found in problems("MoeGroupedMatmul", count=12, fills=["own"]):
        token, weight = torch.tensor(given["token"][0]), torch.tensor(given["weight"])
        offsets, mode = given["first_token_offset"].ravel(), attrs["mode"]
        index = given.get("token_index", np.arange(len(token))).ravel().astype(int)
        token = token[index] if mode == "gather" else token
        experts = groups_of(offsets, len(token)) % len(weight)
        wanted = torch.bmm(token[:, None], weight[experts])[:, 0].numpy()
        if len(offsets) % len(weight):
            wanted[int(offsets[-1]) :] = UNWRITTEN
        if mode == "scatter":
            wanted = wanted[np.argsort(index * attrs["top_k"] + given["token_ks"].ravel())]
        value, error = found["output"]
        np.testing.assert_allclose(value[0], wanted, 1e-7, 1e-12)
        assert (np.isfinite(error[0]) == (wanted != UNWRITTEN)).all()
        seen |= {mode, *["empty"] * (0 in np.diff(offsets)), *["spare"] * (UNWRITTEN in wanted)}
    assert seen == {"none", "gather", "scatter", "empty", "spare"}


def test_the_gradient_is_autograds(torch):
    for _, given, found in problems("MoeGroupedMatmulBwd", count=4):
        token, doutput = torch.tensor(given["token"][0]), torch.tensor(given["doutput"][0])
        weight = torch.zeros(found["dweight"].value.shape, dtype=torch.float64, requires_grad=True)
        experts = groups_of(given["first_token_offset"], len(token))
        torch.bmm(token[:, None], weight[experts])[:, 0].backward(doutput)
        assert_close(found["dweight"], weight.grad)
