# Red CI on the default branch, or on a branch whose failure is breaking its changes: one change fixes it.
name: fix-branch
report: report-incident
superseded: restart
steps:
  - id: watch
    uses: wait-for-ci
    max_visits: 5
    next: {failed: diagnose, passed: done, nothing: done, unavailable: failed}
  - {id: diagnose, uses: diagnose, next: {code: propose, transient: rerun, unfixable: failed}}
  - {id: rerun, uses: rerun, next: {started: watch, refused: failed, insisted: propose}}
  - {id: propose, include: propose-fix, superseded: ignore, next: {failed: failed}}
