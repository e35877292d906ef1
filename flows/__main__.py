"""`python -m slatewise.flows` is the `slatewise` command."""

from slatewise.flows.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
