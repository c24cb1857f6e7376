"""Where the `hipclaim` command starts."""


def main() -> None:
    try:
        from hipclaim_scripts import cli
    except KeyboardInterrupt:  # From here on, click ends the command in the same way.
        raise SystemExit("\nAborted!") from None
    cli.main(prog_name="hipclaim")


if __name__ == "__main__":
    main()
