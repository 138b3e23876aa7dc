# From a diagnosis to a draft commit that has been through the checks and the guard.
name: repair
steps:
  - {id: attempt, uses: begin-attempt, max_visits: 50}
  - {id: reproduce, uses: reproduce}
  - {id: autofix, uses: autofix, next: {changed: verify-autofix, unchanged: agent}}
  - id: verify-autofix
    uses: checks
    with: {tolerate_old_failures: true}
    next: {passed: reread, unavailable: reread, failed: agent}
  - {id: agent, uses: repair, max_visits: 100, next: {unchanged: failed, repeated: failed, needless: done}}
  - id: verify
    uses: checks
    with: {tolerate_old_failures: true}
    next: {passed: reread, unavailable: reread, failed: attempt}
  - {id: reread, uses: reread-ci, max_visits: 100, next: {same: guard, more: reproduce}}
  - {id: guard, uses: guard, next: {settled: done, returned: agent}}
