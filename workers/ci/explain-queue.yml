# A merge queue or train failed. Its ref is not ours to push to, so the change gets one diagnosis.
name: explain-queue
report: report-ci
superseded: ignore
steps:
  - {id: explain, uses: explain-queue}
