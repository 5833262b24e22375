"""Muon's steps, against torch's own."""

import copy

import torch

from arcmill.training.parser.muon import Muon


def stepped(optimizer_for, steps=3):
    torch.manual_seed(0)
    matrix, bias = torch.nn.Parameter(torch.randn(24, 8)), torch.nn.Parameter(torch.randn(24))
    before = [each.detach().clone() for each in (matrix, bias)]
    optimizers = optimizer_for(matrix, bias)
    for _ in range(steps):
        matrix.grad, bias.grad = torch.randn(24, 8), torch.randn(24)
        for optimizer in optimizers:
            optimizer.step()
            # As after an interruption.
            optimizer.load_state_dict(copy.deepcopy(optimizer.state_dict()))
    return matrix.detach() - before[0], bias.detach() - before[1]


def test_matrices_move_as_under_torchs_muon_and_the_rest_as_under_adamw():
    shared = {"lr": 0.01, "weight_decay": 0.1}

    def ours(matrix, bias):
        return [Muon([{"params": [matrix], "orthogonal": True}, {"params": [bias]}], **shared)]

    def theirs(matrix, bias):
        muon = torch.optim.Muon([matrix], adjust_lr_fn="match_rms_adamw", **shared)
        return [muon, torch.optim.AdamW([bias], **shared)]

    found, expected = stepped(ours), stepped(theirs)
    # torch's is in bfloat16.
    assert (found[0] - expected[0]).norm() < 0.05 * expected[0].norm()
    torch.testing.assert_close(found[1], expected[1])
