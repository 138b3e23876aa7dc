# pipeline-worker tasks examples/tasks/csv-export.yml
repo_path: .
parent_branch: feat/csv-export
pr_title: "feat(reports): export a report as CSV"
pr_summary: Let people download any report as a CSV file.
verify_command: python -m pytest -q
change_profile_hints: public API

tasks:
  - title: Add a CSV writer
    surface: [reports/csv_writer.py, tests/test_csv_writer.py]
    output: A function `to_csv(report) -> str` with a header row, and its tests.
    depends_on: none
    verify: python -m pytest -q tests/test_csv_writer.py

  - title: Document the CSV format
    surface: docs/
    output: A page that lists the columns and says how values are quoted.
    depends_on: none
    verify:
      manual: Read the page, and compare its columns with those of a real report.

  - title: Serve a report as CSV
    surface: [api/reports.py, tests/test_api.py]
    output: |
      `GET /reports/{id}.csv` answers with `text/csv`, under the same permissions as the report.
      Tests cover a report that is missing and one that is forbidden.
    depends_on: Add a CSV writer
    verify: python -m pytest -q tests/test_api.py
