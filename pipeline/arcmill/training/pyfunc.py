"""A parser behind MLflow's pyfunc interface: texts in, a row per word out."""

from typing import Any

import pandas as pd
import pyarrow as pa
from mlflow.models import ModelSignature
from mlflow.pyfunc.model import PythonModel, PythonModelContext
from mlflow.types import ColSpec, Schema

from arcmill.models.options import ParserOptions
from arcmill.models.registry import FOLDER_ARTIFACT

_WORD_COLUMNS = {
    "form": "string",
    "lemma": "string",
    "upos": "string",
    "xpos": "string",
    "feats": "string",
    "head": "long",
    "deprel": "string",
    "start_char": "long",
    "end_char": "long",
    "token": "string",
    "confidence": "double",
    "repaired": "boolean",
}
_COLUMNS = {"document": "long", "sentence": "long", "word": "long", **_WORD_COLUMNS}
_ARROW_TYPES = {
    "string": pa.string(),
    "long": pa.int64(),
    "double": pa.float64(),
    "boolean": pa.bool_(),
}

SIGNATURE = ModelSignature(
    # With no name, the column may come as a list of strings or as any one-column frame.
    inputs=Schema([ColSpec("string")]),
    outputs=Schema([ColSpec(kind, name) for name, kind in _COLUMNS.items()]),
)


class ParserModel(PythonModel):
    def load_context(self, context: PythonModelContext) -> None:
        from arcmill.models.loaded import LoadedModel

        self._parser = LoadedModel(ParserOptions(model=context.artifacts[FOLDER_ARTIFACT]))

    def predict(
        self,
        context: PythonModelContext,
        model_input: pd.DataFrame,
        params: dict[str, Any] | None = None,
    ) -> pd.DataFrame:
        """`document` is the text's place in the input, from 0; the rest is as in `arcs`."""
        texts = pa.array(model_input.iloc[:, 0].fillna("").tolist(), pa.string())
        sentences = self._parser.parse(texts)
        documents = pd.Series(sentences.info["document"].to_numpy())
        numbers = documents.groupby(documents).cumcount() + 1
        columns = {
            "document": pa.array(documents.to_numpy()[sentences.sentence_of_word]),
            "sentence": pa.array(numbers.to_numpy()[sentences.sentence_of_word]),
            "word": pa.array(sentences.positions),
            **sentences.words,
        }
        absent = pa.nulls(sentences.word_count)
        return pa.table(
            {
                name: columns.get(name, absent).cast(_ARROW_TYPES[kind])
                for name, kind in _COLUMNS.items()
            }
        ).to_pandas()
