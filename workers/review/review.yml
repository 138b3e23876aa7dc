# Reads a change, answers its open threads, approves it if the rules allow, and posts one review.
name: review
report: reply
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
    next: approve
  - {id: approve, uses: approve, next: publish}
  - {id: publish, uses: publish-review}
