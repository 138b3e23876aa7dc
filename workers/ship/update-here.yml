# `update`, with as many tries at conflicts as `local.max_fix_attempts` allows: `bound_conflicts` counts them.
name: update-here
superseded: restart
steps:
  - {id: merge, uses: merge-target, next: {clean: push, current: done, impossible: failed}}
  - {id: resolve, uses: resolve-conflicts, max_visits: 100, next: {unresolved: resolve}}
  - {id: verify, uses: checks, with: {tolerate_old_failures: true}, next: {unavailable: guard, failed: failed}}
  - {id: guard, uses: guard, next: {returned: resolve}}
  - {id: push, uses: push, next: {withheld: failed, nothing: failed}}
  - {id: say, uses: say-updated, superseded: ignore}
