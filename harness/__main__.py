import sys

try:
    from harness.cli.main import main
except ModuleNotFoundError as error:  # `make PYTHON=...` installs nothing
    print(f"error: {sys.executable} lacks `{error.name}`; install what pyproject.toml lists", file=sys.stderr)
    sys.exit(2)

main()
