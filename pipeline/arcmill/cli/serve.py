"""The command that opens a corpus in the browser."""

import os
from contextlib import suppress
from typing import Annotated
from urllib.parse import urlencode

import typer

from arcmill.cli.common import Directory
from arcmill.errors import require_extra

app = typer.Typer()


@app.command()
def serve(
    directory: Directory,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free one.")] = 8040,
    host: Annotated[
        str,
        typer.Option(
            metavar="ADDRESS",
            help="Beyond loopback, visitors need a token: ARCMILL_TOKEN, or one that is printed.",
        ),
    ] = "127.0.0.1",
    allow_host: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Also answer to this host name. Repeatable."),
    ] = None,
    aliases: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="A CSV file of alias and name, to join names."),
    ] = None,
    timeout: Annotated[float, typer.Option(min=0, help="Seconds that one query may take.")] = 60,
    memory_mb: Annotated[
        int, typer.Option(min=1, help="What the server and all its queries may use.")
    ] = 1800,
    wait: Annotated[
        bool, typer.Option("--wait", help="Start even if DIR holds no corpus yet.")
    ] = False,
) -> None:
    """Explore a corpus in the browser. It only reads."""
    for module in ("starlette", "uvicorn"):
        require_extra(module, "serve", "arcmill serve")
    from arcmill.corpus.format.folder import open_folder
    from arcmill.explorer.guards import Access
    from arcmill.explorer.messages import CorpusFiles
    from arcmill.explorer.server import application, listen, run
    from arcmill.explorer.workers import Limits

    given = os.environ.get("ARCMILL_TOKEN")
    access = Access.of(host, given, allow_host or ())
    if not wait:
        open_folder(directory)
    if aliases:
        import duckdb

        from arcmill.analytics.database.aliases import apply_aliases

        # A mistake in the file is better told here than on every page.
        apply_aliases(duckdb.connect(), aliases).close()
    with listen(host, port) as listener, suppress(KeyboardInterrupt):
        name = {"0.0.0.0": "127.0.0.1", "::": "[::1]", "": "127.0.0.1"}.get(host)
        name = name or (f"[{host}]" if ":" in host else host)
        url = f"http://{name}:{listener.getsockname()[1]}/"
        if given:
            # A token that was given stays out of the logs.
            url += "?token=$ARCMILL_TOKEN"
        elif access.token:
            url += f"?{urlencode({'token': access.token})}"
        print(f"Open {url} in a browser. Ctrl-C stops the server.", flush=True)
        run(
            application(CorpusFiles(directory, aliases), access, Limits(timeout, memory_mb)),
            listener,
        )
