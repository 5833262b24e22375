"""The columns of the tables that `arcmill.facts` fills, after their keys."""

import pyarrow as pa


def _fields(*groups: tuple[str, pa.DataType]) -> list[tuple[str, pa.DataType]]:
    return [(name, kind) for names, kind in groups for name in names.split()]


_TEXT, _FLAG, _WORD, _OFFSET = pa.string(), pa.bool_(), pa.int32(), pa.int64()

FACT_FIELDS = {
    "facts": _fields(
        ("subject predicate object", _TEXT),
        ("negated", _FLAG),
        ("modality voice subject_lemma predicate_lemma object_lemma", _TEXT),
        ("subject_name object_name subject_entity object_entity", _TEXT),
        ("subject_start subject_end predicate_start predicate_end", _OFFSET),
        ("object_start object_end", _OFFSET),
        ("subject_word predicate_word object_word", _WORD),
        ("confidence", pa.float32()),
        ("subject_resolved object_resolved", _FLAG),
        ("statement", _TEXT),
    ),
    "arguments": _fields(
        ("predicate_word", _WORD),
        ("role marker text lemma entity", _TEXT),
        ("word", _WORD),
        ("start_char end_char", _OFFSET),
        ("name", _TEXT),
    ),
    "quotations": _fields(
        ("speaker verb quotation", _TEXT),
        ("direct", _FLAG),
        ("speaker_name speaker_entity", _TEXT),
        ("start_char end_char", _OFFSET),
        ("speaker_word verb_word", _WORD),
        ("negated", _FLAG),
        ("modality", _TEXT),
        ("speaker_resolved", _FLAG),
    ),
}
# Those of the view `noun_phrases`. They are not stored.
NOUN_PHRASE_FIELDS = _fields(
    ("head_word first_word last_word", _WORD),
    ("start_char end_char", _OFFSET),
    ("text lemma upos deprel entity", _TEXT),
)
