"""Where the `hipclaim` command starts."""

import gc


def main() -> None:
    try:
        from hipclaim_scripts import cli
    except KeyboardInterrupt:  # From here on, click ends the command in the same way.
        raise SystemExit("\nAborted!") from None
    from hipclaim.util.time_limits import end_process_in, stage_seconds

    try:
        cli.main(prog_name="hipclaim")
    finally:
        # An ops file or an engine may have left a thread, or an exit handler, that never ends.
        end_process_in(stage_seconds())
        gc.freeze()  # Python would search a whole suite for garbage, only to end.


if __name__ == "__main__":
    main()
