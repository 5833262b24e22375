"""The raw text of each language: as varied as can be had under open licences."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache

from langcodes import Language

from shipping import prose
from shipping.repositories import Repository
from shipping.texts import TextSource

_COMMITS = {
    "Helsinki-NLP/OPUS-MT-testsets": "ac0f19c0be3cb4e0d9450fcb2d7a9847c4bdd180",
    "pemistahl/lingua": "8aa23cd523c9e13464159e7f35571c1169c9ec94",
    "github/opensource.guide": "ebc9678e39b55ff5e5c8801d1960904692188e90",
    "deepmind/xquad": "60cac411649156efb6aab9dd4c9cde787a2c0345",
    "dennlinger/klexikon": "c909f38794b244c2d55d5b0037755390c56c9610",
    "MaviccPRP/ger_ner_evals": "091199e6d30885f6bba18dfd1ba1c7ea1dd51898",
    "COST-ELTeC/ELTeC-deu": "d1eed488bd579ee95151b1a291a0056a90c36fa4",
    "COST-ELTeC/ELTeC-fra": "83f0a43fdb967cd1db646027a1a237307e4924a1",
    "COST-ELTeC/ELTeC-spa": "83e2a22d5ef66f96e59f47f7ef810358c4236322",
    "COST-ELTeC/ELTeC-cze": "25cb4e935424a0254cf736bc88cfb8217721de15",
    "COST-ELTeC/ELTeC-ita": "100a4851ed1a1092f082c0ecd109f621c8f62ed4",
    "ccasimiro88/TranslateAlignRetrieve": "c84784219785c1fc05884b26081d9b7b4156c019",
    "crux82/squad-it": "86a19baebed654d07c4e790c07d39a02ceb6b15f",
    "nunorc/squad-v1.1-pt": "da73fd9d7ae32ab063882c02e4be3bfda4a12193",
    "susumu2357/SQuAD_v2_sv": "4bbd3fd1402798c16dfb08ccc3bb49bd445cce95",
    "adrien-bougouin/WikinewsKeyphraseCorpus": "3b89de05e97cd8440071a28acc0f15a5c35a068c",
    "andreasvc/openboek": "23f79692e336e073792cdf870341643c71335f4c",
    "nerel-ds/NEREL": "8f07d3e410f322d5dbf6b68b13fbf4a4aa077fe9",
    "spraakbanken/SuperLim-2": "a46f15796eff16ef86f9a946f185fa2ca2a9d84a",
    "klintan/swedish-ner-corpus": "87950716635b2bc6971717e6c0656c902a3831e2",
    "UniversalNER/UNER_Swedish-Talbanken": "dbb692085267da83a35d1e1d2c111671b3c7c46b",
    "UniversalNER/UNER_Chinese-GSDSIMP": "1f0307599dece7b83f4cba90ce9b63ef37a7b162",
    "SkelterLabsInc/JaQuAD": "23f5d72cc273c49b35e2d9efe0f51757aa1770bd",
    "Wikidepia/indonesian_datasets": "f19b665f7f439ba8dee0a43ecab5bb6e3da71173",
    "KLUE-benchmark/KLUE": "3efd98708a40ff49251fddde35453f8fbb11f536",
    "TurkuNLP/turku-ner-corpus": "41856819d45580f1c4ce7100e75ea6b859fb75dc",
    "UniversalNER/UNER_Croatian-SET": "20dcb2ef6b6bf9d5e03605a74c4d87215a1574c1",
    "UniversalNER/UNER_Danish-DDT": "983c4cdc09f8ece6069d2b692b60dc4b3649ec6e",
    "UniversalNER/UNER_English-EWT": "0c7ce0debb13a7d304da656f16309397e8ff36ef",
    "UniversalNER/UNER_Portuguese-Bosque": "f2c2ad67aed900385fbe5d655af41f439c9b3333",
    "UniversalNER/UNER_Slovak-SNK": "886e7c6d7e066e23246af5070d115a036a465c6d",
    "ltgoslo/norne": "bd311de55b5a7fc1255aee7b088364f8271c2330",
    "ltgoslo/NorQuAD": "701f7db6a51f0264a282ce1ff8e59580251b391e",
    "grammarly/ua-gec": "4757f72f192c4a41e4c8fb1d9690a948f87cf6d6",
    "ymcui/cmrc2018": "c0eb1b6ba219847457e6af3180da722bbeb656af",
    "turkish-nlp-suite/Turkish-Wiki-NER-Dataset": "34b6e73268e29605b0d9f4914226853e7c325a61",
    "poleval/2024-qa-task": "932e9ea4666501e51d02018bc9f75b333f0fda48",
    "UniversalDependencies/UD_Dutch-LassySmall": "r1.4",
    "UniversalDependencies/UD_Portuguese-Porttinari": "r2.16",
}
_OPUS = "Helsinki-NLP/OPUS-MT-testsets"
# Its Spanish has lost its accents. Japanese and Chinese have enough without it.
_NOT_FROM_LEIPZIG = ("es", "ja", "zh")
_SHORT_OF_TEXT = ("da", "fi", "nl", "pl", "uk")
# Other sources name Norwegian by its written standard.
WRITTEN_AS = {"no": "nb"}
_PASSAGES = prose.json_strings("context")


@cache
def repository(name: str) -> Repository:
    return Repository(name, _COMMITS[name])


def _source(
    genre: str,
    name: str,
    files: str,
    read: Callable[[bytes], Iterable[str]],
    words: int,
    credit: str,
) -> TextSource:
    return TextSource(genre, repository(name), files, read, words, credit)


def _grouped(read: Callable[[bytes], Iterable[str]]) -> Callable[[bytes], Iterable[str]]:
    return lambda data: prose.in_paragraphs(read(data))


def _squad(name: str, files: str, words: int) -> TextSource:
    credit = f"Wikipedia's passages in SQuAD, machine-translated in `{name}` (CC BY-SA 4.0)."
    return _source("encyclopedia", name, files, _PASSAGES, words, credit)


def _xquad(language: str) -> TextSource:
    credit = "Wikipedia's passages in XQuAD (Artetxe et al. 2020; CC BY-SA 4.0)."
    return _source(
        "encyclopedia", "deepmind/xquad", f"xquad.{language}.json", _PASSAGES, 40_000, credit
    )


def _novels(code: str, files: str, words: int) -> TextSource:
    credit = f"Novels of ELTeC-{code}, by its editors (public domain; markup CC BY 4.0)."
    return _source(
        "fiction", f"COST-ELTeC/ELTeC-{code}", f"level1/{files}.xml", prose.tei, words, credit
    )


def _tico(code: str) -> TextSource:
    credit = "The TICO-19 benchmark (Anastasopoulos et al. 2020; CC0)."
    files = f"testsets/eng-{code}/tico19-test.{code[:3]}"
    return _source("medicine", _OPUS, files, prose.sentences, 40_000, credit)


def _paws(data: bytes) -> Iterator[str]:
    return (line.split("\t")[1] for line in prose.lines(data)[1:] if "\t" in line)


def _klue(data: bytes) -> Iterator[str]:
    for text in re.findall(r"(?m)^## klue\S+\t(.*)", data.decode()):
        yield re.sub(r"<([^<>]*):[A-Z]{2}>", r"\1", text)


def _everywhere(language: str) -> list[TextSource]:
    written = WRITTEN_AS.get(language, language)
    code = Language.get(written).to_alpha3()
    flores, guide = ("zho_Hans", "zh-hans") if language == "zh" else (f"{code}_*", language)
    pair = f"{code}-eng" if language in ("cs", "da", "de") else f"eng-{code}"
    pair = "eng-cmn_Hans" if language == "zh" else pair
    tatoeba = f"testsets/{pair}/tatoeba-test-v2021-08-07.{pair.replace('eng', '').strip('-')}"
    return [
        _source(
            "news",
            _OPUS,
            f"datasets/facebook/flores/flores200_dataset/devtest/{flores}.devtest",
            prose.sentences,
            40_000,
            "FLORES-200 (NLLB Team 2022; CC BY-SA 4.0).",
        ),
        _source(
            "web",
            "pemistahl/lingua",
            f"*/language-testdata/sentences/{written}.txt",
            prose.sentences,
            0 if language in _NOT_FROM_LEIPZIG else 30_000,
            "Sentences of the Leipzig Corpora Collection (Goldhahn et al. 2012; CC BY), "
            "as sampled for Lingua.",
        ),
        _source(
            "manual",
            "github/opensource.guide",
            f"_articles/{guide}/*.md",
            prose.markdown,
            20_000,
            "GitHub's Open Source Guides, and their translators (CC BY 4.0).",
        ),
        _source(
            "conversation",
            _OPUS,
            tatoeba,
            prose.sentences,
            60_000 if language in _SHORT_OF_TEXT else 25_000,
            "Sentences of Tatoeba, by its contributors (CC BY 2.0 FR).",
        ),
    ]


_KLEXIKON = (
    "Articles of Wikipedia and Klexikon, as collected by Aumiller and Gertz 2022 (CC BY-SA)."
)
_KLUE = "Sentences of KLUE (Park et al. 2021; CC BY-SA 4.0)."
_SUPERLIM = "SweFAQ and SweWiC, of Språkbanken's SuperLim 2 (CC BY 4.0)."
_OWN = {
    "cs": [_novels("cze", "*_19[12]*", 240_000)],
    "da": [
        _source(
            "mixed",
            "UniversalNER/UNER_Danish-DDT",
            "*-train.iob2",
            _grouped(prose.stated_sentences),
            90_000,
            "DDT's training text, from Universal NER (Mayhew et al.; CC BY-SA 4.0).",
        ),
    ],
    "de": [
        _source(
            "encyclopedia",
            "dennlinger/klexikon",
            "data/raw/wiki/[BK]*.txt",
            prose.sentences,
            260_000,
            _KLEXIKON,
        ),
        _source(
            "encyclopedia",
            "dennlinger/klexikon",
            "data/raw/klexikon/[A-H]*.txt",
            prose.sentences,
            50_000,
            _KLEXIKON,
        ),
        _xquad("de"),
        _novels("deu", "DEU0[0-2]0", 20_000),
    ],
    "es": [
        _xquad("es"),
        _squad(
            "ccasimiro88/TranslateAlignRetrieve", "SQuAD-es-v1.1/dev-v1.1-es_small.json", 240_000
        ),
        _tico("spa_LA"),
        _novels("spa", "SPA[34]00*", 30_000),
    ],
    "fi": [
        _source(
            "web",
            "TurkuNLP/turku-ner-corpus",
            "data/standoff/train/*.txt",
            prose.sentences,
            130_000,
            "The training texts of the Turku NER corpus (Luoma et al. 2020; CC BY-SA 4.0).",
        ),
    ],
    "fr": [
        _source(
            "news",
            "adrien-bougouin/WikinewsKeyphraseCorpus",
            "documents/*.html",
            prose.html_paragraphs,
            40_000,
            "Articles of the French Wikinews (CC BY 2.5), as collected by Bougouin et al. 2013.",
        ),
        _tico("fra"),
        _novels("fra", "FRA0[0-3]?01*", 160_000),
    ],
    "id": [
        _source(
            "encyclopedia",
            "Wikidepia/indonesian_datasets",
            "paraphrase/paws/data/final/[dt]e*.tsv",
            _grouped(_paws),
            200_000,
            "Wikipedia's sentences in PAWS (Zhang et al. 2019; free for any purpose), "
            "machine-translated in `Wikidepia/indonesian_datasets`.",
        ),
        _tico("ind"),
    ],
    "it": [
        _squad("crux82/squad-it", "SQuAD_it-test.json.gz", 240_000),
        _novels("ita", "IT19[01]*", 40_000),
    ],
    "ja": [
        _source(
            "encyclopedia",
            "SkelterLabsInc/JaQuAD",
            "data/train/*.json",
            _PASSAGES,
            400_000,
            "Wikipedia's passages in JaQuAD (So et al. 2022; CC BY-SA 3.0).",
        ),
    ],
    "ko": [
        _source(
            "news",
            "KLUE-benchmark/KLUE",
            "*/klue-[dn][pe]*_dev.tsv",
            _grouped(_klue),
            90_000,
            _KLUE,
        ),
        _source(
            "mixed",
            "KLUE-benchmark/KLUE",
            "*/klue-[ns][lt]*_dev.json",
            _grouped(lambda data: dict.fromkeys(prose.json_strings("premise", "sentence1")(data))),
            30_000,
            _KLUE,
        ),
    ],
    "nl": [
        _source(
            "encyclopedia",
            "UniversalDependencies/UD_Dutch-LassySmall",
            "*-train.conllu",
            prose.word_lines,
            90_000,
            "The training sentences of UD Dutch LassySmall 1.4, from Wikipedia (CC BY-SA 4.0).",
        ),
        _source(
            "fiction",
            "andreasvc/openboek",
            "original/*.txt",
            prose.lines,
            140_000,
            "Novels of OpenBoek (van Cranenburgh and van Noord 2022; CC BY 4.0).",
        ),
    ],
    "no": [
        _source(
            "encyclopedia",
            "ltgoslo/NorQuAD",
            "data/annotation/wikipedia/*.json",
            _PASSAGES,
            110_000,
            "Wikipedia's passages in NorQuAD (Ivanova et al. 2023; CC BY-SA).",
        ),
    ],
    "pl": [
        _source(
            "encyclopedia",
            "poleval/2024-qa-task",
            "*/poquad-*.json",
            _PASSAGES,
            170_000,
            "Wikipedia's passages in PoQuAD (Tuora et al. 2023; CC BY-SA).",
        ),
    ],
    "pt": [
        _squad("nunorc/squad-v1.1-pt", "docs/sample-v1.1-pt.json", 200_000),
        _source(
            "news",
            "UniversalDependencies/UD_Portuguese-Porttinari",
            "*-dev.conllu",
            _grouped(prose.stated_sentences),
            20_000,
            "The dev sentences of UD Portuguese Porttinari 2.16 (CC BY 4.0).",
        ),
        _tico("por_BR"),
    ],
    "ru": [
        _source(
            "news",
            "nerel-ds/NEREL",
            "NEREL-v1.1/*.txt",
            prose.lines,
            260_000,
            "The Russian Wikinews (CC BY 2.5), as collected by Loukachevitch et al. 2021.",
        ),
        _xquad("ru"),
        _tico("rus"),
    ],
    "sv": [
        _source(
            "information",
            "UniversalNER/UNER_Swedish-Talbanken",
            "*-train.iob2",
            _grouped(prose.stated_sentences),
            70_000,
            "Talbanken's training text, from Universal NER (Mayhew et al.; CC BY-SA 4.0).",
        ),
        _source(
            "news",
            "klintan/swedish-ner-corpus",
            "*_corpus.txt",
            _grouped(prose.word_lines),
            100_000,
            "Språkbanken's Webbnyheter 2012, from `klintan/swedish-ner-corpus` (CC BY 4.0).",
        ),
        _source(
            "information",
            "spraakbanken/SuperLim-2",
            "swefaq/*.jsonl",
            prose.json_strings("question", "candidate_answers"),
            50_000,
            _SUPERLIM,
        ),
        _source(
            "examples",
            "spraakbanken/SuperLim-2",
            "swewic/*_train.jsonl",
            _grouped(_PASSAGES),
            20_000,
            _SUPERLIM,
        ),
        _squad("susumu2357/SQuAD_v2_sv", "squad_dev_v2_sv.json.gz", 150_000),
    ],
    "tr": [_xquad("tr")],
    "uk": [
        _source(
            "mixed",
            "grammarly/ua-gec",
            "data/gec-fluency/train/target/*.a1.txt",
            prose.lines,
            180_000,
            "The corrected texts of UA-GEC (Syvokon et al. 2023; CC BY 4.0).",
        ),
    ],
    "zh": [
        _source(
            "encyclopedia",
            "UniversalNER/UNER_Chinese-GSDSIMP",
            "*-train.iob2",
            _grouped(prose.stated_sentences),
            110_000,
            "The training sentences of GSDSimp, from Universal NER (Mayhew et al.; CC BY-SA 4.0).",
        ),
        _xquad("zh"),
        _source(
            "encyclopedia",
            "ymcui/cmrc2018",
            "squad-style-data/*.json",
            _PASSAGES,
            260_000,
            "Wikipedia's passages in CMRC 2018 (Cui et al. 2019; CC BY-SA 4.0).",
        ),
    ],
}


def text_sources(language: str) -> list[TextSource]:
    sources = [*_OWN[language], *_everywhere(language)]
    return [each for each in sources if each.most_words and each.repository.paths(each.files)]
