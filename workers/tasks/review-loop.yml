# Reviews the run's draft, has its blockers fixed, and verifies it. Ends `done` only when it is clean.
name: review-loop
steps:
  - {id: plan, uses: plan-reviewers, max_visits: 1000} # the actions count passes and calls
  - id: read
    each: Brief
    concurrency: 5
    steps:
      - {id: review, uses: review-draft}
    next: weigh
  - {id: weigh, uses: weigh-reviews, next: {settled: verify, blockers: fix}}
  - {id: fix, uses: fix-blockers, next: plan}
  - {id: verify, uses: verify-draft, next: {clean: done, blocked: failed, failing: fix}}
