"""The `arcmill` command as a process of its own."""

import gc


def run() -> None:
    # Imports make many objects and no garbage. Looking for some, meanwhile and again at the end,
    # would take a fifth of a short run.
    gc.set_threshold(50_000)
    from arcmill.cli import main

    try:
        main()
    finally:
        gc.freeze()


if __name__ == "__main__":
    run()
