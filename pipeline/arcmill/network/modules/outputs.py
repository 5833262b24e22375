"""The output layers: states in, a score for each label of each output out."""

from collections.abc import Sequence

from torch import Tensor, nn

from arcmill.network.vocabularies import Output


class Outputs(nn.Module):
    """The outputs of one role, which may share a hidden layer."""

    def __init__(self, outputs: Sequence[Output], inputs: int, hidden: int) -> None:
        super().__init__()
        self.names = [output.name for output in outputs]
        self.shared = (
            nn.Sequential(nn.Linear(inputs, hidden), nn.LeakyReLU(0.1, inplace=True))
            if hidden
            else nn.Identity()
        )
        self.scorers = nn.ModuleList(
            nn.Linear(hidden or inputs, len(output.labels)) for output in outputs
        )

    def forward(self, states: Tensor) -> dict[str, Tensor]:
        """[words, inputs] to [words, labels] for each output, by name."""
        shared = self.shared(states)
        return {name: scorer(shared) for name, scorer in zip(self.names, self.scorers, strict=True)}
