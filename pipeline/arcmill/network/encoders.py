"""The kinds of encoder, by name. Imports nothing heavy.

A kind is a subclass of `EncoderConfig`. A package adds one with an entry point in the group
`arcmill.encoders`; `tests/network/window_encoder.py` is an example in one file.
"""

from abc import abstractmethod
from collections.abc import Mapping
from pkgutil import resolve_name
from typing import Annotated, Any

from pydantic import (
    BeforeValidator,
    Field,
    PositiveInt,
    SerializeAsAny,
    ValidationInfo,
    model_validator,
)

from arcmill.plugins import installed
from arcmill.settings import Settings

ENTRY_POINT_GROUP = "arcmill.encoders"


class EncoderConfig(Settings):
    """Word vectors in, a state for each word out. A subclass may add settings of its own."""

    kind: str
    layers: int = Field(2, ge=0)
    hidden: PositiveInt = 128  # in each direction
    # With a width, each layer adds to a residual stream that wide. With 0, layers stack plainly.
    width: int = Field(0, ge=0)

    @abstractmethod
    def torch_module(self, inputs: int, dropout: float) -> Any:
        """An `nn.Module` from `([words, inputs], sentence lengths)` to `[words, module.size]`.

        Import torch in here: parsing in 8 bits imports the class, and must not import torch.
        """

    @abstractmethod
    def int8_pass(self, weights: Mapping[str, Any], inputs: int) -> Any:
        """The same as an `int8.encoder.Int8Encoder`. Each of its tensors is `encoder.NAME`."""

    @property
    def multiply_adds(self) -> int:
        """About how many a word takes. `--device auto` keeps a cheap encoder on the CPU."""
        return 0


class BiLSTMConfig(EncoderConfig):
    kind: str = "bilstm"

    def torch_module(self, inputs: int, dropout: float) -> Any:
        return resolve_name("arcmill.network.torch.bilstm:BiLSTMEncoder")(self, inputs, dropout)

    def int8_pass(self, weights: Mapping[str, Any], inputs: int) -> Any:
        return resolve_name("arcmill.network.int8.bilstm:Int8BiLSTM")(self, weights, inputs)

    @property
    def multiply_adds(self) -> int:
        inputs = self.width or 2 * self.hidden
        return self.layers * 2 * self.hidden * (4 * (inputs + self.hidden) + self.width)


class ScanConfig(EncoderConfig):
    """Residual layers of a gated scan. `hidden` is half of the `width` unless it is given."""

    kind: str = "scan"
    layers: int = Field(6, ge=0)
    width: PositiveInt = 96
    hidden: PositiveInt = 48

    @model_validator(mode="before")
    @classmethod
    def _half_each_way(cls, values: Any) -> Any:
        width = values.get("width") if isinstance(values, dict) else None
        return {"hidden": max(width // 2, 1), **values} if isinstance(width, int) else values

    def torch_module(self, inputs: int, dropout: float) -> Any:
        return resolve_name("arcmill.network.torch.scan:ScanEncoder")(self, inputs, dropout)

    def int8_pass(self, weights: Mapping[str, Any], inputs: int) -> Any:
        return resolve_name("arcmill.network.int8.scan:Int8Scan")(self, weights, inputs)

    @property
    def multiply_adds(self) -> int:
        return self.layers * 8 * self.hidden * self.width


_BUILT_IN: dict[str, type[EncoderConfig]] = {"bilstm": BiLSTMConfig, "scan": ScanConfig}


def is_encoder(kind: str) -> bool:
    return kind in _BUILT_IN or kind in installed(ENTRY_POINT_GROUP)


def _of_its_kind(values: Any, info: ValidationInfo) -> Any:
    if not isinstance(values, dict):
        return values
    kind = str(values.get("kind", "bilstm"))
    if not is_encoder(kind):
        raise ValueError(
            f"no encoder '{kind}'; there are {', '.join(_BUILT_IN | installed(ENTRY_POINT_GROUP))}"
        )
    config = _BUILT_IN.get(kind) or resolve_name(installed(ENTRY_POINT_GROUP)[kind])
    return config.stored(values) if info.context == "stored" else config.model_validate(values)


AnyEncoder = Annotated[SerializeAsAny[EncoderConfig], BeforeValidator(_of_its_kind)]
