"""The `uidjax` program. It listens for Ctrl-C before it imports anything slow."""

import signal
import sys


def run() -> None:
    heard = []

    def interrupt(number: int, frame: object) -> None:
        heard.append(number)
        raise KeyboardInterrupt

    try:
        if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            signal.signal(signal.SIGINT, interrupt)
        from uidjax.cli import main
        from uidjax.cli.cache import compilation_cache

        with compilation_cache():
            main(prog_name="uidjax")
    # A library that is interrupted while it loads may raise an error of its own instead.
    except (KeyboardInterrupt, Exception) as error:
        if not heard and not isinstance(error, KeyboardInterrupt):
            raise
        print("Interrupted.", file=sys.stderr)
        sys.exit(128 + signal.SIGINT)
    finally:
        # The libraries' exit handlers would print a traceback.
        signal.signal(signal.SIGINT, signal.SIG_DFL)


if __name__ == "__main__":
    run()
