# Red CI on a change: find the cause, spend nothing on noise, repair, push, and watch again.
name: fix-ci
report: report-ci
steps:
  - id: watch
    uses: wait-for-ci
    max_visits: 50
    next: {failed: diagnose, passed: done, nothing: done, unavailable: linger}
  - {id: diagnose, uses: diagnose, next: {code: compare, transient: rerun, unfixable: linger}}
  - {id: rerun, uses: rerun, next: {started: watch, refused: linger, insisted: compare}}
  - {id: compare, uses: compare-with-target, next: {own: repair, shared: follow}}
  - {id: follow, uses: follow-shared-fix, max_visits: 10, next: {settled: done, passed: done, failed: diagnose}}
  - {id: repair, include: repair, next: {failed: linger}}
  - {id: push, uses: push, next: {pushed: watch, withheld: linger, nothing: watch}}
  - {id: linger, uses: wait-for-rerun, max_visits: 10, next: {failed: diagnose, passed: done, nothing: failed}}
