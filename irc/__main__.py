"""The program's entry point, which imports nothing before it can handle Ctrl-C."""


def main() -> None:
    try:
        from irc import cli

        cli.main()
    except KeyboardInterrupt:
        raise SystemExit(130) from None


if __name__ == "__main__":
    main()
