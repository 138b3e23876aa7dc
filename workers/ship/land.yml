# From an open change to its merge, by the service's own workflows, and then back to the user's repository.
name: land
report: report-landing
superseded: restart
steps:
  - {id: begin, uses: begin-landing, next: {ready: pipeline, review: review, mended: secrets}}
  - {id: secrets, uses: screen-secrets, next: {failed: failed}}
  - {id: checks, uses: check-work, next: {failed: failed}}
  - {id: push, uses: push, next: {pushed: pipeline, withheld: failed, nothing: pipeline}}
  - {id: review, include: review, next: pipeline}
  - {id: pipeline, uses: await-ci-start, max_visits: 50, next: {conflicts: update, none: tidy}}
  - {id: ci, include: fix-ci, next: {failed: failed}}
  - {id: decide, uses: choose-merge, next: {conflicts: update, squash: squash, leave: tidy}}
  - {id: merge, include: merge, next: merged}
  - {id: merged, uses: await-merge, superseded: ignore}
  - {id: tidy, uses: tidy-up, superseded: ignore, next: done}
  - {id: squash, uses: squash-commits, next: pipeline}
  - {id: update, include: update-here, next: {done: pipeline, failed: failed}}
