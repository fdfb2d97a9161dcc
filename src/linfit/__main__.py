"""Run the command as `python -m linfit`."""

from linfit.cli.main import main

if __name__ == "__main__":
    main()
