"""The raw text that the teacher labels: some millions of words, varied and openly licensed."""

from shipping import prose
from shipping.repositories import Repository
from shipping.texts import TextSource


def _forum(name: str, revision: str) -> TextSource:
    credit = "Posts from Stack Exchange's data dumps, by each site's users (CC BY-SA 3.0)."
    posts = Repository(name, revision)
    return TextSource("forum", posts, "Posts.xml", prose.stack_exchange, 350_000, credit)


def wikinews(genre: str, file: str, most_words: int) -> TextSource:
    credit = "Articles of Wikinews, by its contributors (CC BY 2.5), as collected in toscaData."
    articles = Repository("Docma-TU/toscaData", "79923805871963be01827c4f70dc51c76272c106")
    return TextSource(genre, articles, f"data/{file}.rda", prose.wikinews, most_words, credit)


_WIKIPEDIA = "Articles of the English Wikipedia, by its editors (CC BY-SA 3.0)."
SOURCES = (
    TextSource(
        "fiction",
        Repository("COST-ELTeC/ELTeC-eng", "3db3b6738a836f0e1b276b6c9703e42f4297f978"),
        "level1/ENG1[89][0189]*.xml",
        prose.tei,
        900_000,
        "Novels of ELTeC-eng, edited by Lou Burnard (public domain; markup CC BY 4.0).",
    ),
    TextSource(
        "encyclopedia",
        Repository("piskvorky/gensim", "37f90ec121eb7cd401448a947e80953e0c53ccdc"),
        "gensim/test/test_data/enwiki-latest-pages-articles1.*.bz2",
        prose.wikipedia_dump,
        500_000,
        _WIKIPEDIA,
    ),
    TextSource(
        "encyclopedia",
        Repository("21han/nlp_qa_project", "92e848712c0c2eb2b531e8ff125ce9b025766634"),
        "data/set?/a*.txt",
        prose.lines,
        300_000,
        _WIKIPEDIA,
    ),
    TextSource(
        "encyclopedia",
        Repository(
            "google-research-datasets/gap-coreference", "83135f26025cdd705c04f77e940d0c9201116b80"
        ),
        "gap-*.tsv",
        prose.gap,
        400_000,
        "Wikipedia's passages in GAP (Webster et al. 2018; Apache-2.0, text CC BY-SA 3.0).",
    ),
    TextSource(
        "news",
        Repository(
            "nishkalavallabhi/OneStopEnglishCorpus", "37f8db3945cd2f3cc0caafe45674147b224349be"
        ),
        "Texts-SeparatedByReadingLevel/[AE]??-Txt/*.txt",
        prose.lines,
        300_000,
        "The OneStopEnglish corpus (Vajjala and Lučić 2018; CC BY-SA 4.0).",
    ),
    wikinews("business", "economy", 600_000),
    wikinews("news", "politics", 900_000),
    TextSource(
        "science",
        Repository("elsevierlabs/OA-STM-Corpus", "0ed398ec9288fd8936a24f9486647ecfcbf2d972"),
        "SimpleText/SimpleText_auto/*.txt",
        prose.sentence_lines,
        500_000,
        "Articles of Elsevier's Open Access STM Corpus, by their authors (CC BY).",
    ),
    TextSource(
        "law",
        Repository("jsavelka/sbd_adjudicatory_dec", "5ca792d16fca21b84a4826146de9315ca6d34579"),
        "data_set/*.json",
        prose.decisions,
        350_000,
        "Decisions of US courts and boards (public domain), as collected by Savelka et al. 2017.",
    ),
    TextSource(
        "law",
        Repository("github/site-policy", "12992597c5d9d8cfc006693c54b9609d9993bc99"),
        "Policies/*.md",
        prose.markdown,
        100_000,
        "GitHub's site policies (CC0).",
    ),
    TextSource(
        "manual",
        Repository("rust-lang/book", "917544888a55e4da7109bdba8c88c893c0da70f4"),
        "src/*.md",
        prose.markdown,
        150_000,
        "The Rust Programming Language, by the Rust project's developers (MIT or Apache-2.0).",
    ),
    TextSource(
        "manual",
        Repository("python/peps", "ba4deeb7969588d937da609008d05bb83a47b1ab"),
        "peps/pep-0[5-7]??.rst",
        prose.markdown,
        200_000,
        "Python Enhancement Proposals, by their authors (public domain or CC0).",
    ),
    TextSource(
        "conversation",
        Repository("Helsinki-NLP/OPUS-MT-testsets", "ac0f19c0be3cb4e0d9450fcb2d7a9847c4bdd180"),
        "testsets/deu-eng/tatoeba-test-v2021-08-07.eng",
        prose.lines,
        150_000,
        "Sentences of Tatoeba, by its contributors (CC BY 2.0 FR).",
    ),
    # Coffee, beer, data science and the teaching of mathematics.
    _forum(
        "Yoav-Shafir/Elasticsearch-Coffee-Search-Engine-JS",
        "97e93c92aaa379fed6d0ee9be94b2024371d6aba",
    ),
    _forum("kevswanberg/beer_tentrr", "9573647bff33c61bdce2f07a9000a4098fd3074d"),
    _forum(
        "ArleneDcosta/StackExchangePatternandPrediction", "bc4f1822a63cf2aa9ae945837cda520c176c6dc3"
    ),
    _forum("jrfoster/spark-intro", "d242829803d27f4fca6a03065fd85749f505dbef"),
)
