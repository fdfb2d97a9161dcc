# The hooks run the tools of your own environment, which has them after: pip install -e ".[test,lint]"
repos:
  - repo: local
    hooks:
      - {id: ruff-check, name: ruff check, entry: ruff check --fix, language: system, types: [python]}
      - {id: ruff-format, name: ruff format, entry: ruff format, language: system, types: [python]}
      - {id: mypy, name: mypy, entry: mypy, language: system, files: ^src/, pass_filenames: false}
      - {id: imports, name: import-linter, entry: lint-imports, language: system, files: ^src/, pass_filenames: false}
      - {id: tests, name: quick tests, entry: pytest -m quick, language: system, types: [python], pass_filenames: false}
