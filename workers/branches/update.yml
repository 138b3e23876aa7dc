# Merges the target branch in. History is never rewritten.
name: update
report: reply
superseded: restart
steps:
  - {id: merge, uses: merge-target, next: {clean: push, current: done, impossible: failed}}
  - {id: resolve, uses: resolve-conflicts, max_visits: 3, next: {unresolved: resolve, exhausted: failed}}
  - id: verify
    uses: checks
    with: {tolerate_old_failures: true}
    next: {unavailable: guard, failed: failed}
  - {id: guard, uses: guard, next: {returned: resolve}}
  - {id: push, uses: push, next: {withheld: failed, nothing: failed}}
  - {id: say, uses: say-updated, superseded: ignore}
