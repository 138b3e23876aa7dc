# `review` from the command line, where the user has a say in what is posted.
name: review-here
superseded: restart
steps:
  - {id: plan, uses: plan-review}
  - id: read
    each: Portion
    steps:
      - {id: find, uses: find-problems, next: {none: done}}
      - {id: refute, uses: refute-findings}
    next: threads
  - id: threads
    each: Discussion
    steps:
      - {id: judge, uses: judge-threads}
    next: pick
  - {id: pick, uses: pick-findings, next: {withheld: publish, cancelled: done}}
  - {id: approve, uses: approve, next: publish}
  - {id: publish, uses: publish-review}
  - {id: remember, uses: remember-round, superseded: ignore}
