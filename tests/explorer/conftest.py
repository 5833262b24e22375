import pytest

from tests.explorer.support import DOCUMENTS, add_documents, serving


@pytest.fixture(scope="session")
def explored(tmp_path_factory):
    """The documents and one reject, under a name that a shell must have quoted."""
    folder = tmp_path_factory.mktemp("explorer")
    corpus, broken = folder / "it's a corpus", "# newdoc id = broken\n1\t<b>\n\n"
    add_documents(corpus, folder / "trees.conllu", DOCUMENTS, status=1, after=broken)
    return corpus


@pytest.fixture(scope="session")
def server(explored):
    # With time to compile, on a busy machine.
    with serving(explored, "--timeout=500") as found:
        yield found
