# From a task list to one draft change. Nothing is pushed until the review loop has ended.
name: tasks
long: true
report: report-tasks
superseded: ignore
steps:
  - {id: preflight, uses: begin-tasks}
  - {id: implement, include: implement-tasks, next: {failed: conclude}}
  - {id: verify, uses: verify-tasks, next: {failed: conclude}}
  - {id: review, include: review-loop, next: describe}
  - {id: describe, uses: describe-tasks}
  - {id: open, uses: open-change, next: conclude}
  - {id: conclude, uses: conclude-tasks, max_visits: 10, next: {clean: done, blocked: failed, again: implement}}
