"""The process behind `dca-surv` and `python -m dca_surv`."""

import atexit
import gc


def start() -> None:
    # Importing pandas and Numba makes a great many objects and little garbage. Searching them
    # again and again, and once more at exit, would take a third of a typical run.
    gc.set_threshold(1_000_000)
    atexit.register(gc.freeze)
    from dca_surv.cli.main import main

    main(prog_name="dca-surv")


if __name__ == "__main__":
    start()
