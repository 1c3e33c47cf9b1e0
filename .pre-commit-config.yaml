# The tools are those of the `lint` extra, so that a commit and CI are checked alike.
repos:
  - repo: local
    hooks:
      - &whole-project
        id: ruff-check
        name: ruff check
        entry: .venv/bin/ruff check
        language: system
        always_run: true
        pass_filenames: false
      - {<<: *whole-project, id: ruff-format, name: ruff format, entry: .venv/bin/ruff format --check}
      - {<<: *whole-project, id: mypy, name: mypy, entry: .venv/bin/mypy}
      - {<<: *whole-project, id: import-linter, name: import-linter, entry: .venv/bin/lint-imports}
