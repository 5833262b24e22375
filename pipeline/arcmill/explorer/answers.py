"""A worker's side: from a request to the parts of its page, or to its CSV file."""

from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

from arcmill.analytics.database.connection import restarting
from arcmill.analytics.database.formats import write_rows
from arcmill.analytics.search.pattern import QueryError
from arcmill.corpus.format.folder import open_folder
from arcmill.errors import UsageError, is_for_the_user
from arcmill.explorer.address import render
from arcmill.explorer.messages import OUT_OF_MEMORY, CorpusFiles, Fragment, PageRequest, problem
from arcmill.explorer.names import NamePage
from arcmill.explorer.overview import DocumentsPage, OverviewPage, RejectsPage
from arcmill.explorer.page import BasePage, NotFound, Served
from arcmill.explorer.reading import DocumentPage, TreePage
from arcmill.explorer.searching import SearchPage, WordPage
from arcmill.storage.urls import without_password

_PAGES: dict[str, type[BasePage]] = {
    "": OverviewPage,
    "search": SearchPage,
    "word": WordPage,
    "name": NamePage,
    "documents": DocumentsPage,
    "document": DocumentPage,
    "tree": TreePage,
    "rejects": RejectsPage,
}


def answering(
    source: CorpusFiles, query_mb: int, scratch: Path | None = None
) -> Callable[[PageRequest], Iterator[Fragment]]:
    return partial(_answer, Served(source.location, source.aliases, query_mb, scratch))


def _answer(served: Served, job: PageRequest) -> Iterator[Fragment]:
    try:
        corpus = open_folder(served.location)
        with closing(_PAGES[job.address.page](served, corpus, job.address)) as page:
            if job.ahead and isinstance(page, WordPage):
                page.with_totals([])
                return
            if job.file:
                restarting(corpus, lambda: write_rows(page.download(), "csv", job.file))
                return
            for part in [page.form] if job.form_only else [page.form, *page.parts()]:
                yield Fragment(restarting(corpus, part))
                page.close()
    except QueryError as error:
        yield Fragment(render("problem", heading=error.reason, advice="", place=error), 400)
    except NotFound as error:
        yield problem(404, "Not found", str(error))
    except UsageError as error:
        yield problem(400, "This cannot be shown", str(error))
    except Exception as error:
        if not is_for_the_user(error):
            raise
        if "Out of Memory Error" in str(error):
            yield OUT_OF_MEMORY
        else:
            yield problem(503, "The corpus cannot be read", without_password(str(error)))
